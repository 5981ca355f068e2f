"""A hit as one short line: dated, with its speaker, and with the turns around it where it needs them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import tzinfo

import numpy as np

from tiered_memory.archive.heads import ROLES
from tiered_memory.archive.texts import Chunk
from tiered_memory.language import traits
from tiered_memory.language.cues import Cue, is_small_talk
from tiered_memory.policy import Policy
from tiered_memory.policy.defaults import Default
from tiered_memory.recall.excerpt import excerpt
from tiered_memory.recall.layout import Rows
from tiered_memory.recall.rank import Ranked, Scores
from tiered_memory.recall.rewrite import Query
from tiered_memory.recall.search import Candidates, Mask
from tiered_memory.storage.columns import moment
from tiered_memory.text.sentences import sentences
from tiered_memory.text.tokens import cut_end, one_line
from tiered_memory.types import Hit

_ROLE_NAMES = {code: role for role, code in ROLES.items()}
_LEADING = 5
"""The best few hold most of the evidence, so they get more room, and their short neighbours."""
_LEADING_TOKENS = 250
_BRIEF_TOKENS = 40
_SHRINKING = (1.0, 0.8, 0.65, 0.5)
_LABEL_TOKENS = 16
_STANDS_ALONE = 8  # keywords
_FRAGMENT = 4
_SHORT_NEIGHBOUR = 14
_NEIGHBOUR_TOKENS = 40
_LEAD_IN_SHARE = 0.3
_NEARLY_AS_GOOD = 0.85
_LONGEST_NAME = 40


@dataclass(frozen=True)
class Card:
    hit: Hit
    line: str
    """What the block shows. The block escapes it."""
    number: int = 0
    """Orders what one user said at the same moment."""


def note_surroundings(found: Candidates, scores: Scores, best: Sequence[Ranked], *, generous: bool) -> None:
    """Notes on each hit which other rows its card may quote, so that they are read along with it."""
    layout = found.layout
    heads = found.index.heads
    rows = np.array([each.row for each in best], np.intp)
    turns = layout.turn_of_row[rows]
    earlier = layout.beside(turns, -1)
    later = layout.beside(turns, 1)
    before = layout.last_row[earlier]
    after = layout.first_row[later]

    def is_quotable(other: Rows) -> Mask:
        quotable: Mask = found.allowed[other] & (heads["role"][other] != ROLES["tool"])
        return quotable

    def is_short(turn: Rows) -> Mask:
        row = layout.first_row[turn]
        words = heads["length"][row]
        short: Mask = (row == layout.last_row[turn]) & (words > 0) & (words <= _SHORT_NEIGHBOUR)
        return short

    length = heads["length"][rows]
    leading = generous & (np.arange(len(best)) < _LEADING)
    answers = (length < _STANDS_ALONE) & (heads["traits"][before] & traits.HAS_QUESTION > 0)
    wants_before = answers | (length < _FRAGMENT) | (leading & is_short(earlier))
    wants_before &= (earlier > 0) & (layout.first_row[turns] == rows) & is_quotable(before)
    wants_after = leading & is_short(later) & (later > 0) & (layout.last_row[turns] == rows) & is_quotable(after)
    for place, each in enumerate(best):
        each.before = int(before[place]) if wants_before[place] else None
        each.after = int(after[place]) if wants_after[place] else None
        each.elsewhere = _second_chunk(found, scores, each) if leading[place] else None


def _second_chunk(found: Candidates, scores: Scores, hit: Ranked) -> int | None:
    """Another chunk of a long message, if it fits nearly as well, or has words of the query that the hit lacks."""
    slots = np.flatnonzero(found.turns == found.turns[hit.slot])
    slots = slots[slots != hit.slot]
    if not len(slots):
        return None
    adds_words = (found.has_term[slots] & ~found.has_term[hit.slot]).any(axis=1)
    slots = slots[adds_words | (scores.total[slots] >= _NEARLY_AS_GOOD * scores.total[hit.slot])]
    return int(found.rows[slots[scores.total[slots].argmax()]]) if len(slots) else None


class Writer:
    """Writes the cards of one query. `chunks` are the texts that were read, by row."""

    def __init__(self, found: Candidates, query: Query, chunks: Mapping[int, Chunk], policy: Policy, zone: tzinfo):
        self._found = found
        self._chunks = chunks
        self._policy = policy
        self._count = policy.token_counter
        self._zone = zone
        self._shares = dict(zip(sorted(query.terms), found.term_shares.tolist(), strict=True))
        self._wanted_traits = traits.TIME * (Cue.WHEN in query.cues) | traits.NUMBER * (Cue.AMOUNT in query.cues)

    def cards(self, ranked: Sequence[Ranked], room: int | None, *, brief: bool = False) -> list[Card]:
        in_view = {each.row for each in ranked}
        is_brief = brief and isinstance(self._policy.card_tokens, Default)
        sizes = [_BRIEF_TOKENS] * len(ranked) if is_brief else self._sizes(ranked, room)
        return [self._card(each, sizes[place], in_view, leads=place < _LEADING) for place, each in enumerate(ranked)]

    def _sizes(self, ranked: Sequence[Ranked], room: int | None) -> list[int]:
        """The tokens of each card's text. Rather than lose the last cards for lack of room, long ones shrink."""
        usual = self._policy.card_tokens
        if room is None or not isinstance(usual, Default):
            return [usual] * len(ranked)
        lengths = [sum(map(self._count, self._parts(each))) for each in ranked]
        for share in _SHRINKING:
            sizes = [int(share * (_LEADING_TOKENS if place < _LEADING else usual)) for place in range(len(ranked))]
            if sum(map(min, sizes, lengths)) + _LABEL_TOKENS * len(ranked) <= room:
                break
        return sizes

    def _parts(self, hit: Ranked) -> list[str]:
        rows = sorted(row for row in (hit.row, hit.elsewhere) if row is not None and row in self._chunks)
        texts = [self._chunks[row].text for row in rows]
        return ["".join(texts)] if rows[-1] - rows[0] == 1 else texts

    def _card(self, ranked: Ranked, size: int, in_view: set[int], *, leads: bool) -> Card:
        """A neighbour that has a card, or that a better card quotes, is left out. One that is whole is a source."""
        hit = ranked.hit()
        changed = "some of it since changed" if ranked.partly_holds else "since changed"
        notes = [changed] if ranked.outdated else []
        sequel = ""
        whole: list[int] = []
        if ranked.before is not None and self._needs_lead_in(ranked.row, ranked.before, in_view):
            text = one_line(self._chunks[ranked.before].text)
            quote = self._lead_in(text, int(size * _LEAD_IN_SHARE), leads=leads)
            notes.append(f'after {self._named(ranked.before)}"{quote}"')
            size -= self._count(quote)
            if quote == text and ranked.before not in in_view and self._is_whole_turn(ranked.before):
                whole.append(ranked.before)
        if ranked.after is not None and self._is_worth_quoting(ranked.after) and ranked.after not in in_view:
            text = one_line(self._chunks[ranked.after].text)
            if self._count(text) <= min(_NEIGHBOUR_TOKENS, size * _LEAD_IN_SHARE):
                sequel = f' (then {self._speaker(ranked.after)}: "{text}")'
                size -= self._count(text)
                whole.append(ranked.after)
        if whole:
            in_view.update(whole)
            hit = replace(hit, sources=(*hit.sources, *(self._chunks[row].sources[0] for row in whole)))

        label = self._speaker(ranked.row) + (f" ({'; '.join(notes)})" if notes else "")
        text = excerpt(self._parts(ranked), self._shares, self._wanted_traits, size, self._count)
        day = moment(ranked.at).astimezone(self._zone).date()
        return Card(hit, f"[{day}] {label}: {text}{sequel}", ranked.row)

    def _needs_lead_in(self, row: int, before: int, in_view: set[int]) -> bool:
        """A bare answer keeps its question even if that has a card, which may find no room."""
        heads = self._found.index.heads
        is_bare_answer = heads["length"][row] < _FRAGMENT and heads["traits"][before] & traits.HAS_QUESTION
        return self._is_worth_quoting(before) and bool(before not in in_view or is_bare_answer)

    def _is_worth_quoting(self, row: int) -> bool:
        """The assistant's "Understood." is not, unless it asks something or is the answer to a question."""
        if row not in self._chunks:
            return False
        heads, layout = self._found.index.heads, self._found.layout
        if heads["role"][row] != ROLES["assistant"] or not is_small_talk(self._chunks[row].text):
            return True
        before = layout.last_row[layout.beside(layout.turn_of_row[[row]], -1)[0]]
        return bool((heads["traits"][row] | heads["traits"][before]) & traits.HAS_QUESTION)

    def _lead_in(self, text: str, room: int, *, leads: bool) -> str:
        """The last question of the turn before. A leading card quotes a short turn whole."""
        if leads and self._count(text) <= min(room, _NEIGHBOUR_TOKENS):
            return text
        said = sentences(text) or [""]
        question = next((each for each in reversed(said) if each.endswith(("?", "？"))), said[-1])
        return cut_end(question, room, self._count)

    def _is_whole_turn(self, row: int) -> bool:
        layout = self._found.layout
        return bool(layout.first_row[layout.turn_of_row[row]] == row)

    def _named(self, row: int) -> str:
        """In a group, it matters who said it."""
        return f"{self._speaker(row)}: " if self._chunks[row].speaker else ""

    def _speaker(self, row: int) -> str:
        chunk = self._chunks[row]
        return (chunk.speaker or _ROLE_NAMES[int(self._found.index.heads["role"][row])] or chunk.kind)[:_LONGEST_NAME]
