"""A hit as one short line: dated, with its speaker, and with the turn before where it needs that."""

from collections.abc import Collection
from datetime import tzinfo

from tiered_memory.archive.heads import ROLES
from tiered_memory.archive.texts import Chunk
from tiered_memory.language import traits
from tiered_memory.language.terms import term_hash, terms
from tiered_memory.policy import Policy
from tiered_memory.recall.rank import Ranked
from tiered_memory.recall.search import Candidates
from tiered_memory.storage.columns import moment
from tiered_memory.text.sentences import sentences
from tiered_memory.text.tokens import Counter, cut_end, one_line

_ROLE_NAMES = {code: role for role, code in ROLES.items()}
_STANDS_ALONE = 12  # keywords
_FRAGMENT = 4
_LEAD_IN_SHARE = 0.3
_LONGEST_NAME = 40


def lead_in_row(found: Candidates, hit: Ranked) -> int | None:
    """The end of the turn before, if the hit is a short answer to it or a mere fragment."""
    layout, heads = found.layout, found.index.heads
    turn = int(layout.beside(found.turns[[hit.slot]], -1)[0])
    if not turn or heads["length"][hit.row] >= _STANDS_ALONE or layout.first_row[turn + 1] != hit.row:
        return None
    row = int(layout.first_row[turn])
    while row + 1 < len(heads) and layout.turn_of_row[row + 1] == turn:
        row += 1
    needed = heads["traits"][row] & traits.HAS_QUESTION or heads["length"][hit.row] < _FRAGMENT
    return row if needed and found.allowed[row] and heads["role"][row] != ROLES["tool"] else None


def card_line(
    found: Candidates, hit: Ranked, lead_in: Chunk | None, *, wanted: Collection[int], zone: tzinfo, policy: Policy
) -> str:
    chunk, count, room = hit.chunk, policy.token_counter, policy.card_tokens
    speaker = chunk.speaker or _ROLE_NAMES[int(found.heads["role"][hit.slot])] or chunk.kind
    notes = ["since changed"] if hit.outdated else []
    if lead_in is not None:
        before = cut_end(_last_question(lead_in.text), int(room * _LEAD_IN_SHARE), count)
        notes.append(f'after "{before}"')
        room -= count(before)
    label = speaker[:_LONGEST_NAME] + (f" ({'; '.join(notes)})" if notes else "")
    return f"[{moment(hit.at).astimezone(zone).date()}] {label}: {_excerpt(chunk.text, wanted, room, count)}"


def _last_question(text: str) -> str:
    said = sentences(text) or [""]
    return next((each for each in reversed(said) if each.endswith(("?", "？"))), said[-1])


def _excerpt(text: str, wanted: Collection[int], room: int, count: Counter) -> str:
    """The sentence with the most of the query's words, and as much around it as fits."""
    if count(whole := one_line(text)) <= room:
        return whole
    pieces = [piece for sentence in sentences(text) for piece in _pieces(sentence, room // 2, count)]
    matches = [len({term_hash(term) for term in terms(piece)}.intersection(wanted)) for piece in pieces]
    start = matches.index(max(matches))
    end = start + 1
    while end < len(pieces) and count(" ".join(pieces[start : end + 1])) <= room:
        end += 1
    while start and count(" ".join(pieces[start - 1 : end])) <= room:
        start -= 1
    middle = cut_end(" ".join(pieces[start:end]), room, count)
    return ("… " if start else "") + middle + (" …" if end < len(pieces) else "")


def _pieces(sentence: str, room: int, count: Counter) -> list[str]:
    if len(sentence) < 2 * _LONGEST_NAME or count(sentence) <= room:
        return [sentence]
    half = len(sentence) // 2
    middle = sentence.rfind(" ", half // 2, half) + 1 or half
    return _pieces(sentence[:middle].rstrip(), room, count) + _pieces(sentence[middle:], room, count)
