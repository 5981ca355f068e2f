"""One turn of a chain: what goes in, and what of its output is the reply."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, convert_to_messages
from langchain_core.prompt_values import PromptValue
from pydantic_core import to_json

from langchain_tiered_memory import prompting
from langchain_tiered_memory.messages import role_of, to_stored
from tiered_memory import InvalidInput, Session

_USUAL_OUTPUT_KEYS = ("output", "answer")


class Keys(NamedTuple):
    input: str
    history: str
    output: str | None


class Exchange:
    def __init__(self, session: Session, input: Any, keys: Keys) -> None:
        self._session, self._input, self._keys = session, input, keys
        if isinstance(input, Mapping) and keys.input not in input:
            raise InvalidInput(f"The input has no {keys.input!r}. Add it, or pass the question's key as input_key.")
        given = _as_messages(input[keys.input] if isinstance(input, Mapping) else input)
        self._instructions = [message for message in given if role_of(message) == "system"]
        self._said = [message for message in given if role_of(message) != "system"]
        self._resent = any(role_of(message) == "assistant" for message in self._said)

    def begin(self) -> Any:
        """The chain's input. Nothing of this turn is stored yet."""
        new = prompting.trailing_questions(self._said) if self._resent else self._said
        if self._resent:
            self._session.sync(map(to_stored, self._said[: len(self._said) - len(new)]))
        asks = bool(new) and role_of(new[0]) == "user"
        if not isinstance(self._input, Mapping):
            if asks:
                return [*self._instructions, *prompting.with_question(self._session, new)]
            return [*self._instructions, *prompting.awaiting_results(self._session), *new]
        history = prompting.before_question(self._session, new) if asks else prompting.awaiting_results(self._session)
        if not self._resent and not self._instructions:
            return {**self._input, self._keys.history: history}
        return {**self._input, self._keys.history: [*self._instructions, *history], self._keys.input: new}

    def finish(self, output: Any) -> None:
        """The messages get fresh ids: a model's cache repeats a reply's, and a caller may send one object twice."""
        messages = [to_stored(message) for message in (*self._said, *self._reply(output))]
        if self._resent:
            self._session.sync(messages)
        else:
            self._session.add(messages)

    def _reply(self, output: Any) -> list[BaseMessage]:
        if isinstance(output, Mapping):
            output = self._chosen(output)
        if isinstance(output, BaseMessage):
            return [output]
        if isinstance(output, list | tuple) and output and all(isinstance(each, BaseMessage) for each in output):
            # A chain that returns the whole conversation must not have it stored again.
            asked = max((place for place, each in enumerate(output) if role_of(each) == "user"), default=-1)
            return list(output[asked + 1 :])
        text = str(output) if isinstance(output, str) else to_json(output, serialize_unknown=True).decode()
        return [AIMessage(text)]

    def _chosen(self, output: Mapping[str, Any]) -> Any:
        if (key := self._keys.output) is not None:
            if key not in output:
                raise InvalidInput(f"The chain's output has no {key!r}, so the turn was not stored. Check output_key.")
            return output[key]
        given = {self._keys.history, *self._input} if isinstance(self._input, Mapping) else set()
        made = {name: value for name, value in output.items() if name not in given}
        replies = [made[name] for name in _USUAL_OUTPUT_KEYS if name in made]
        replies += [value for value in made.values() if isinstance(value, BaseMessage)]
        if replies:
            return replies[0]
        return next(iter(made.values())) if len(made) == 1 else made


def _as_messages(question: Any) -> list[BaseMessage]:
    if isinstance(question, str):
        return [HumanMessage(question)]
    if isinstance(question, BaseMessage):
        return [question]
    if isinstance(question, list | tuple | PromptValue) and question:
        try:
            return convert_to_messages(question)
        except (ValueError, NotImplementedError):
            pass  # LangChain's error would quote the user's words
    raise InvalidInput(f"The question is a {type(question).__name__}. Give text, a message, or a list of messages.")
