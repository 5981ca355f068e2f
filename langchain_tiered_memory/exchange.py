"""One turn of a chain: what goes in, and what of its output is the reply."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, convert_to_messages
from langchain_core.prompt_values import PromptValue
from langchain_core.runnables import RunnableConfig
from pydantic_core import to_json

from langchain_tiered_memory import prompting, runs, state
from langchain_tiered_memory.messages import role_of, to_request, to_stored, with_needed_reasoning
from langchain_tiered_memory.options import Conversation, Options
from langchain_tiered_memory.place import place_within
from langchain_tiered_memory.seen import USUAL_OUTPUT_KEYS
from langchain_tiered_memory.speaker import Speaker
from tiered_memory import InvalidInput


class Keys(NamedTuple):
    input: str
    history: str
    output: str | None


class Exchange:
    def __init__(self, options: Options, config: RunnableConfig, input: Any, keys: Keys) -> None:
        self._conversation = Conversation(options, config)
        self._input = input
        self._keys = keys
        self._has_two_parts = isinstance(input, Mapping) and keys.input != keys.history
        """The chain takes history and question apart. Otherwise it takes one list of messages."""
        if isinstance(input, Mapping) and keys.input not in input:
            raise InvalidInput(f"The input has no {keys.input!r}. Add it, or pass the question's key as input_key.")
        self._given = _as_messages(input[keys.input] if isinstance(input, Mapping) else input)
        self._instructions = state.instructions_in(self._given)
        self._said = state.spoken(self._given)
        self._resent = any(role_of(message) == "assistant" for message in self._said)
        run = runs.current(config)
        place = place_within(run.parent if run else None)
        self._stores = place.outermost and options.write
        self._speaker = Speaker(self._conversation, place, run)
        self.writer = self._conversation.owner if options.write else None
        if run:
            run.keeps_transcript = True

    def begin(self) -> Any:
        """The chain's input. Nothing of this turn is stored yet."""
        if self._stores and self._conversation.options.window:
            return self._from_transcript()
        self._speaker.join(self._said, self._said)
        return self._from_input()

    def finish(self, output: Any) -> None:
        """The messages get fresh ids: a model's cache repeats a reply's, and a caller may send one object twice."""
        reply = self._reply(output)
        if not self._stores:
            self._speaker.mark(reply)
            results = [] if state.last_question(self._said) is not None else self._said
            self._speaker.finish([*results, *reply])
        elif self._resent:
            self._conversation.sync(map(to_stored, (*self._said, *reply)))
        else:
            self._conversation.add(map(to_stored, (*self._said, *reply)))

    def _from_transcript(self) -> Any:
        conversation = self._conversation
        new = state.trailing_questions(self._said) if self._resent else self._said
        if self._resent:
            conversation.sync(map(to_stored, self._said[: len(self._said) - len(new)]))
        if not new or role_of(new[0]) != "user":
            request = prompting.with_results(conversation, new, instructions=self._instructions)
            return self._split(request, max(0, len(request) - len(new)))
        if not self._has_two_parts:
            return self._whole(prompting.with_question(conversation, new, instructions=self._instructions))
        return self._asking(prompting.before_question(conversation, new, instructions=self._instructions), new)

    def _from_input(self) -> Any:
        """The turn is not in the transcript, or the application keeps its own history."""
        only_asks = not state.answered(self._given)
        if self._has_two_parts and only_asks:
            history = self._speaker.history(self._given)
            if isinstance(history, str):
                history = [*self._own_history(block=history), *to_request([], history, question_follows=True)]
            return self._asking(history, self._given)
        asks = state.last_question(self._said) is not None
        request = self._speaker.prompt(self._given if asks else self._speaker.continued(self._given))
        return self._split(request, state.last_question(request) or 0)

    def _split(self, request: list[BaseMessage], start: int) -> Any:
        """A prompt takes the request in two parts: the history, and the input from `start` on."""
        if not self._has_two_parts:
            return self._whole(request)
        own = [] if self._conversation.options.window else self._own_history(block="")
        return {**self._input, self._keys.history: [*own, *request[:start]], self._keys.input: request[start:]}

    def _whole(self, request: list[BaseMessage]) -> Any:
        return {**self._input, self._keys.input: request} if isinstance(self._input, Mapping) else request

    def _own_history(self, *, block: str) -> list[BaseMessage]:
        own = state.as_messages(self._input.get(self._keys.history))
        return [each for turn in state.turns_of(own) for each in with_needed_reasoning(turn)] if block else own

    def _asking(self, history: list[BaseMessage], new: list[BaseMessage]) -> Any:
        """The question keeps the form in which it was given."""
        given = self._input[self._keys.input]
        asked: Any = [prompting.as_asked(message) for message in new]
        if asked == self._given:
            asked = given
        elif isinstance(given, str):
            asked = asked[0].content
        return {**self._input, self._keys.history: history, self._keys.input: asked}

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
        replies = [made[name] for name in USUAL_OUTPUT_KEYS if name in made]
        replies += [value for value in made.values() if isinstance(value, BaseMessage)]
        if replies:
            return replies[0]
        conversation = output.get(self._keys.input)
        if isinstance(conversation, list) and conversation and isinstance(conversation[-1], AIMessage):
            return conversation  # an agent adds its reply to the list that it was given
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
