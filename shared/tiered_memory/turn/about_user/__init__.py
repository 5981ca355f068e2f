"""What a block tells the model about the user: what always holds, and then what bears on the question."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from heapq import nlargest

from tiered_memory.inputs.where import Where
from tiered_memory.language.cues import Cue, cues_of, is_small_talk, wants_knowledge
from tiered_memory.language.notes.topics import says_no_more
from tiered_memory.long_term import profile
from tiered_memory.long_term.lasting import is_told_by
from tiered_memory.long_term.profile import Profile
from tiered_memory.policy.defaults import Default
from tiered_memory.recall.rewrite import borrowed_from, shortened
from tiered_memory.runtime.scope import Scope
from tiered_memory.short_term.window import Window
from tiered_memory.storage.columns import moment
from tiered_memory.storage.memories import StoredMemory
from tiered_memory.storage.users import User
from tiered_memory.turn.about_user import bearing
from tiered_memory.turn.about_user.entries import NOTES_HEADING, Entry, Standing, entries_of
from tiered_memory.turn.about_user.later_words import LaterWords
from tiered_memory.turn.about_user.narrowed import narrowed
from tiered_memory.turn.block import Line
from tiered_memory.turn.past import Past
from tiered_memory.types import Hit, Message, Source

_FOR_NOTES = 0.25
"""The share of the room that is left for notes, however many facts must always be sent."""
_MOST_TRIED = 60
_SURE_CARDS = 10
_GUESSED_FOR = 2
_BEST_CARDS_BEARING = 2.0


def lines(scope: Scope, user: User | None, window: Window, where: Where | None, now: int) -> "AboutUser":
    known = profile.profile(scope, user, now) if user else Profile([], [])
    return AboutUser(scope, narrowed(scope.sql, known, where) if where else known, user, window)


class AboutUser:
    """The most important first. Each line has its memory as its subject, and needs the later words about it."""

    def __init__(self, scope: Scope, known: Profile, user: User | None, window: Window) -> None:
        self._store = scope.store
        self._policy = scope.store.policy
        self._entries = entries_of(known, scope.zone(user), self._policy.token_counter)
        self._later = LaterWords(scope, user, self._entries)
        question = shortened(window.question.text) if window.question and self._entries.all else ""
        self._question = f"{borrowed_from(question, window.earlier)} {question}"
        cues = cues_of(self._question) if question else Cue.NONE
        self._is_personal = bool(cues & (Cue.PERSONAL | Cue.ADVICE))
        # A task may be governed by what shares no word with it. A question of general knowledge is not.
        asks_for_no_work = bool(question) and (Cue.FACT in cues or wants_knowledge(question) or is_small_talk(question))
        self._is_general = asks_for_no_work and not self._is_personal
        self._bearing = bearing.by_words(self._entries, self._question)
        self._told: dict[Source, list[StoredMemory]] = {}
        self._cards: dict[Source, Line] = {}
        self._is_on_its_card: dict[Entry, bool] = {}
        self._in_view: set[tuple[datetime | None, str | None]] = set()
        self._spent = 0

        by_standing = self._entries.by_standing
        self.essential = [entry.line for entry in by_standing[Standing.PINNED]]
        """Admitted before any earlier turn."""
        self._chosen = dict(zip(by_standing[Standing.PINNED], self.essential, strict=True))
        self._items_left = self._policy.profile_items
        about_pinned = [later for entry in self._chosen for later in self._later.of_entry(entry)]
        self.binding = self._choose([*about_pinned, *by_standing[Standing.SAFETY_OR_INSTRUCTION]], room=None)
        """Safety facts, instructions, and the notes that read like them."""
        self.helpful = self._choose(by_standing[Standing.IDENTITY], room=None)
        """The rest of what is sent whatever the question."""
        for_notes = 0 if self._is_general else int(_FOR_NOTES * self._policy.profile_tokens)
        self._room = max(self._policy.profile_tokens, self._spent + for_notes)
        self.binding += self._choose(self._ranked(by_standing[Standing.LIMIT_OR_ORDER]), room=self._room)

    def around(self, past: Past, in_view: Sequence[Message]) -> list[Line]:
        """The cards with their later words, after the memories that bear on the question and before those that may."""
        if not self._entries.all:
            return past.lines
        for entry, nearness in bearing.by_meaning(self._store, self._entries, past.searched).items():
            self._bearing[entry] += nearness
        self._guess_at_later_words(past)
        self._in_view = {(message.at, message.id) for message in in_view}
        self._cards = {card.subject.sources[0]: card for card in past.own if card.subject.sources}
        carded = {card.subject.id for card in past.own}
        rest = self._ranked(each for each in self._entries.all if each.memory.id not in carded)

        wide_room = self._room + self._policy.profile_tokens
        room = wide_room if self._is_personal or (past.own and not past.by_chance) else self._room
        bears = self._choose([each for each in rest if self._bearing[each] >= bearing.BEARS], room=room)
        binds: list[Line] = []
        fills: list[Line] = []
        if not self._is_general:
            binds = self._choose([each for each in rest if each.standing == Standing.LIMIT_OR_ORDER], room=wide_room)
        cards = self._within_the_room(past.lines) if past.by_chance else past.lines
        if not self._is_general:
            may_bear = rest if self._is_personal else [each for each in rest if each.standing < Standing.TASTE]
            hinted_at = [each for each in may_bear if self._bearing[each] >= bearing.MAY_BEAR]
            fills = self._choose(hinted_at, room=room) if len(past.lines) <= _SURE_CARDS else []
            fills += self._choose(may_bear, room=self._room)

        own = {id(card) for card in past.own}
        cards = [self._with_later_words(card, past) if id(card) in own else card for card in self._making_way(cards)]
        return [*bears, *binds, *cards, *fills]

    def _guess_at_later_words(self, past: Past) -> None:
        """What may have changed the very thing that is asked about bears on the question as much as that does."""
        asked_about = nlargest(_GUESSED_FOR, self._entries.all, key=lambda entry: self._bearing.get(entry, 0))
        subjects: list[tuple[Entry | Hit, float]] = [(entry, self._bearing.get(entry, 0)) for entry in asked_about]
        subjects += [] if past.by_chance else [(card.subject, _BEST_CARDS_BEARING) for card in past.own[:1]]
        for subject, how_much in subjects:
            for guess in self._later.guesses(subject, past) if how_much >= bearing.BEARS else ():
                self._bearing[guess] = max(self._bearing[guess], how_much)

    def _within_the_room(self, cards: Sequence[Line]) -> list[Line]:
        """Doubtful cards share the profile's room. The best is sent in any case."""
        kept: list[Line] = []
        for card in cards:
            tokens = self._policy.token_counter(f"{card.under}\n- {card.text}\n")
            if not kept or self._spent + tokens <= self._room:
                kept.append(card)
                self._spent += tokens
        return kept

    def _making_way(self, cards: Sequence[Line]) -> list[Line]:
        """Notes tell of the past too, so they take the place of the weakest among many cards."""
        kept = list(cards)
        owed = sum(entry.tokens for entry, line in self._chosen.items() if line.under == NOTES_HEADING)
        owed += self._policy.token_counter(NOTES_HEADING) if owed else 0
        while owed > 0 and len(kept) > _SURE_CARDS and isinstance(self._policy.cards, Default):
            owed -= self._policy.token_counter(kept.pop().text)
        return kept

    def _ranked(self, entries: Iterable[Entry]) -> list[Entry]:
        return sorted(entries, key=lambda entry: -_worth(entry, self._bearing))

    def _choose(self, entries: Sequence[Entry], *, room: int | None) -> list[Line]:
        """Each that is not yet told and that fits, along with its later words. `room` is for all that is chosen."""
        chosen = []
        for entry in [each for each in entries if each not in self._chosen][: _MOST_TRIED + self._items_left]:
            if self._items_left <= 0:
                break
            is_too_long = room is not None and self._spent + entry.tokens > room and not self._card_of(entry)
            if is_too_long or entry in self._chosen or self._is_told(entry) or self._is_in_view(entry):
                continue
            later = self._later.of_entry(entry)
            new = [each for each in (*later, entry) if each not in self._chosen and not self._card_of(each)]
            if room is None or self._spent + sum(each.tokens for each in new) <= room:
                chosen.append(self._take(entry, needs=later))
        return chosen

    def _take(self, entry: Entry, needs: Sequence[Entry] = ()) -> Line:
        if entry not in self._chosen:
            card = self._card_of(entry)
            self._chosen[entry] = (card or entry.line)._replace(needs=self._needed(needs))
            self._spent += 0 if card else entry.tokens
            self._items_left -= not card
            for source in entry.said_in[-1:]:
                self._told.setdefault(source, []).append(entry.memory)
        return self._chosen[entry]

    def _needed(self, later: Sequence[Entry]) -> tuple[Line, ...]:
        """The last word first, so that none of them is ever shown without those that followed it."""
        later = [each for each in later if not self._is_in_view(each)]
        return tuple(self._take(later[place], later[place + 1 :]) for place in reversed(range(len(later))))

    def _with_later_words(self, card: Line, past: Past) -> Line:
        return card._replace(needs=self._needed(self._later.of_card(card.subject, past)))

    def _card_of(self, entry: Entry) -> Line | None:
        """The card that shows all of a note's words."""
        card = self._cards.get(entry.source) if entry.is_note and entry.source else None
        if card and entry not in self._is_on_its_card:
            self._is_on_its_card[entry] = says_no_more(entry.memory.text, [card.text], but=0)
        return card if card and self._is_on_its_card[entry] else None

    def _is_in_view(self, entry: Entry) -> bool:
        return entry.memory.is_note and (moment(entry.last_said.at), entry.last_said.message_id) in self._in_view

    def _is_told(self, entry: Entry) -> bool:
        """A note and what a learner made of the same message may say the same."""
        told = [memory for source in entry.said_in[-1:] for memory in self._told.get(source, ())]
        return entry.memory.key is None and is_told_by(entry.memory.text, entry.memory.lasting, told)


def _worth(entry: Entry, bearings: Mapping[Entry, float]) -> float:
    return bearings.get(entry, 0) + entry.memory.confidence + entry.urgency - (entry.standing == Standing.TASTE) / 2
