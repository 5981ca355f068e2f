"""The window: the end of the conversation, admitted turn by turn while there is room."""

from collections.abc import Iterable
from itertools import islice

from tiered_memory.language.salience import looks_back
from tiered_memory.short_term.turns import Turn, fitted, message_tokens, turns_of, without_reasoning
from tiered_memory.storage.messages import StoredMessage
from tiered_memory.text.tokens import Counter
from tiered_memory.types import Message

_WIDENING = 2


class Window:
    def __init__(
        self,
        newest_first: Iterable[StoredMessage],
        query: str | None,
        *,
        stored_as: str | None,
        max_turns: int,
        count: Counter,
    ) -> None:
        """`stored_as` is how the query would read in the transcript, which redaction may have changed."""
        turns = turns_of(newest_first)
        self._count = count
        self._waiting = list(islice(turns, max_turns))
        latest = self._waiting[0] if self._waiting else None
        self._current: Turn | None = None
        if latest and latest.question:
            asked_again = not latest.answered and latest.question.text.strip() == (stored_as or "").strip()
            if query is None or asked_again:
                self._current = self._waiting.pop(0)
        self.unstored_question = None if self._current else query
        self.question = self._current.question if self._current else None if query is None else Message("user", query)
        if self.question and looks_back(self.question.text):
            self._waiting += islice(turns, max_turns * (_WIDENING - 1))
        self.question_tokens = message_tokens(self.question, count) if self.question else 0
        self.tokens = 0
        self.shown_items = list(self._current.items[:1]) if self._current else []
        self._earlier: list[Message] = []
        self._answer: list[Message] = []

    @property
    def messages(self) -> list[Message]:
        question = [self.question] if self._current and self.question else []
        return [*self._earlier, *question, *self._answer]

    @property
    def earlier(self) -> list[Message]:
        """The admitted messages before the question."""
        return self._earlier

    def admit_answer(self, room: int, budget: int) -> None:
        """What already follows the question, as in a tool loop. Its oldest steps go first."""
        if self._current is None:
            return
        steps = (without_reasoning(self._current) if self._current.answered else self._current).steps
        dropped = 0
        while dropped < len(steps):
            if fit := fitted(steps[dropped:], room=room, longest_output=budget // 2, count=self._count):
                self._answer, self.tokens = fit[0], self.tokens + fit[1]
                self.shown_items += () if dropped else self._current.items
                return
            dropped += 1 + (len(steps) - dropped) // 8

    def admit_turns(self, room: int, budget: int, *, most: int | None = None) -> None:
        """Whole turns, newest first, up to the first that does not fit: a window has no gaps."""
        for turn, fit in self._fitting(room, budget, most):
            self._waiting.pop(0)
            self._earlier[:0] = fit[0]
            self.tokens += fit[1]
            self.shown_items += turn.items

    def preview(self, room: int, budget: int) -> list[Turn]:
        """The further turns that this room would admit."""
        return [turn for turn, _ in self._fitting(room, budget, None)]

    def _fitting(self, room: int, budget: int, most: int | None) -> list[tuple[Turn, tuple[list[Message], int]]]:
        found = []
        for turn in self._waiting[:most]:
            plain = without_reasoning(turn)
            steps = [[plain.question], *plain.steps] if plain.question else plain.steps
            if (fit := fitted(steps, room=room, longest_output=budget // 8, count=self._count)) is None:
                break
            found.append((plain, fit))
            room -= fit[1]
        return found
