"""`sync`: making the transcript follow a history that a client sends whole."""

from collections.abc import Sequence
from dataclasses import replace

from tiered_memory.archive import contents
from tiered_memory.runtime.scope import Scope
from tiered_memory.short_term import narrow_marks, resent, working_memory
from tiered_memory.short_term.alignment import Alignment, Line, align
from tiered_memory.short_term.resent import Earlier
from tiered_memory.storage import messages, outlines, sessions, tombstones
from tiered_memory.storage.outlines import Outline
from tiered_memory.storage.sql import Sql
from tiered_memory.storage.tombstones import Tombstone
from tiered_memory.storage.write import Write
from tiered_memory.turn.add import Arrival, write_messages
from tiered_memory.types import Message

_SPARE_LINES = 32
_USUALLY_NEW = 2


def sync(scope: Scope, session_id: str, history: Sequence[Message], *, learn: bool) -> list[Message]:
    if not history:
        return []
    session = sessions.key_of(session_id)
    analysed = contents.analyse(scope.store, history[-_USUALLY_NEW:] if learn else ())

    def reads(sql: Sql) -> None:
        tombstones.narrow(sql, session)
        _last_places(sql, session, _first_look(history))
        sessions.read(sql, session)

    return scope.write(lambda write: _Sync(scope, write, session_id, analysed, learn=learn).run(history), reads=reads)


class _Sync:
    def __init__(
        self, scope: Scope, write: Write, session_id: str, analysed: contents.Analysed, *, learn: bool
    ) -> None:
        self._scope = scope
        self._write = write
        self._session_id = session_id
        self._session = sessions.key_of(session_id)
        self._analysed = analysed
        self._learn = learn
        self._stored: dict[str | None, Outline] = {}
        """By key, the messages of the transcript that the history names by id."""

    def run(self, given: Sequence[Message]) -> list[Message]:
        history = self._in_the_transcripts_ids(given)
        if not history:
            return []
        lines = [self._line(message) for message in history]
        # A message with a known id and other content is an edit, wherever it stands.
        named = [message for message, line in zip(history, lines, strict=True) if line.key in self._stored]
        edited = self._add([Arrival(message, self._learn) for message in named])
        narrow_marks.widen(self._write, self._session, lines)
        if self._opens_anew(history, lines):
            tombstones.clear(self._write, self._session)
            return self._add([Arrival(message, self._learn) for message in history])

        places, alignment = self._line_up(history, lines, _first_look(given))
        known = alignment.known
        last_agreed = places[alignment.matches[-1][0]] if alignment.matches else None
        contradicted = [place for place in places[alignment.kept :] if isinstance(place, Outline)]
        if contradicted:
            working_memory.rewind(self._scope.store, self._write, self._session_id, start=contradicted[0].item)
        if contradicted or known < len(history):
            tombstones.clear(self._write, self._session, start=(last_agreed.item or 0) + 1 if last_agreed else 0)
        rewound = {place.message_id for place in contradicted}
        added = self._add(self._arrivals(history[known:], lines[known:], last_agreed))
        return [message for message in edited if message.id not in rewound] + added

    def _in_the_transcripts_ids(self, history: Sequence[Message]) -> list[Message]:
        """A message whose id has left the transcript goes by the id of its copy there, or else is left out."""
        keys = [self._key(message) for message in history]
        named = {key for key in keys if key is not None}
        found = outlines.by_keys(self._write, named)
        self._stored = {each.key: each for each in found if not each.cleared}
        missing = named - {each.key for each in found}
        stones = tombstones.by_keys(self._write, missing)
        originals = {each.key: each.original for each in found if each.cleared}
        originals |= {stone.key: stone.key for stone in stones if stone.cleared or stone.session is None}
        all_copies = outlines.copies_of(self._write, set(originals.values()))
        copies = {copy.original: copy for copy in all_copies if not copy.cleared}
        self._stored |= {copy.key: copy for copy in copies.values()}
        kept = []
        for message, key in zip(history, keys, strict=True):
            if key is None or key not in originals:
                kept.append(message)
            elif copy := copies.get(originals[key]):
                kept.append(replace(message, id=copy.message_id))
        return kept

    def _opens_anew(self, history: Sequence[Message], lines: Sequence[Line]) -> bool:
        """A lone question, in a conversation that is wholly gone and had gone on past those words, is asked again."""
        said = [(message, line) for message, line in zip(history, lines, strict=True) if line.role != "system"]
        if len(said) != 1 or said[0][1].role != "user":
            return False
        message, line = said[0]
        stones = tombstones.marked(self._write, self._session, [line.fingerprint or 0])
        if not stones or outlines.any_in(self._write, self._session):
            return False
        last = max(tombstones.of_session(self._write, self._session), key=lambda stone: stone.item or 0)
        return last not in stones or resent.is_commonplace(message)

    def _line_up(
        self, history: Sequence[Message], lines: Sequence[Line], limit: int
    ) -> tuple[list[Earlier], Alignment]:
        """Reads the transcript from its end, and no further back than it takes to be sure."""
        while True:
            places = _last_places(self._write, self._session, limit)
            transcript = [_line_of(place) for place in places]
            alignment = align(transcript, lines)
            matches = len(alignment.matches)
            continues = matches > 0 and alignment.kept == len(places)
            if len(places) < limit or continues or (matches > 1 and 2 * matches >= len(lines)):
                break
            limit *= 8
        if alignment.matches:
            here, sent = alignment.matches[-1]
            follows_a_match = (here - 1, sent - 1) in alignment.matches[-2:] or here == 0
            by_chance = transcript[here].forgotten and lines[sent].key != transcript[here].key and not follows_a_match
            if by_chance and resent.is_commonplace(history[sent]):
                alignment.matches.pop()
        return places, alignment

    def _arrivals(self, new: Sequence[Message], lines: Sequence[Line], follows: Earlier | None) -> list[Arrival]:
        """What was cleared comes back as a copy, which teaches nothing. What was forgotten takes only its place."""
        # What is sent after a message can be a repeat only of what was written after it, unless it was moved itself.
        after = follows.item if isinstance(follows, Outline) and follows.copy_of is None else 0
        repeated = resent.recognise(self._write, self._session, new, lines, after=after)
        arrivals = []
        for place, (message, line) in enumerate(zip(new, lines, strict=True)):
            earlier = self._stored.get(line.key) or repeated[place]
            item = self._write.next_item()
            if earlier is None:
                arrivals.append(Arrival(message, self._learn, item=item))
            elif isinstance(earlier, Tombstone):
                tombstones.save(self._write, earlier._replace(item=item, cleared=False))
            else:
                is_asked_now = place == len(new) - 1 and line.role == "user" and not any(repeated[-2:-1])
                copy = replace(message, id=None) if line.key in self._stored else message
                expires_at = None if is_asked_now else earlier.expires_at
                arrivals.append(Arrival(copy, False, item=item, copy_of=earlier.original, expires_at=expires_at))
        return arrivals

    def _add(self, arrivals: Sequence[Arrival]) -> list[Message]:
        return write_messages(self._scope, self._write, self._session_id, arrivals, self._analysed) if arrivals else []

    def _key(self, message: Message) -> str | None:
        return None if message.id is None else messages.key_of(self._session_id, message.id)

    def _line(self, message: Message) -> Line:
        return Line(self._key(message), message.role, messages.fingerprint(message), messages.is_tool_step(message))


def _first_look(history: Sequence[Message]) -> int:
    return 2 * len(history) + _SPARE_LINES


def _last_places(sql: Sql, session: str, limit: int) -> list[Earlier]:
    """The end of the transcript, with the places of forgotten messages, oldest first."""
    places: list[Earlier] = [*outlines.newest(sql, session, limit=limit), *tombstones.newest(sql, session, limit=limit)]
    return sorted(places, key=lambda place: place.item or 0)[-limit:]


def _line_of(place: Earlier) -> Line:
    if isinstance(place, Tombstone):
        return Line(place.key, "", place.wide_mark, forgotten=True)
    return Line(place.key, place.role, place.fingerprint, place.tool_step)
