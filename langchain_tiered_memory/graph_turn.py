"""One turn of a graph whose nodes have memory. The graph, not any of its nodes, says what the user said and saw."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

from langchain_tiered_memory import identity, runs
from langchain_tiered_memory.messages import role_of, to_stored
from langchain_tiered_memory.options import Conversation
from langchain_tiered_memory.runs import Run
from langchain_tiered_memory.said import said_to
from langchain_tiered_memory.seen import USUAL_OUTPUT_KEYS, is_reply, seen
from langchain_tiered_memory.state import (
    ASIDE,
    answered,
    as_messages,
    identified,
    made_id,
    spoken,
    text_of,
    turns_of,
)

_LOOK_BACK = 50


def graph_turn(graph: Run, caller: Run, conversation: Conversation) -> "GraphTurn":
    """The one that all nodes of this run share. `caller` runs within the graph."""
    key = (GraphTurn, conversation.key)
    turn: GraphTurn = graph.notes.get(key) or graph.notes.setdefault(key, GraphTurn(graph, caller, conversation))
    return turn


class GraphTurn:
    def __init__(self, graph: Run, caller: Run, conversation: Conversation) -> None:
        self._graph = graph
        self._reader = conversation
        self._said = said_to(graph, caller, conversation.config)
        self._resent = not self._said.resumed and any(role_of(each) == "assistant" for each in self._said.given)
        self._earlier, self._asked = self._split(self._identified(graph.opening))
        self._lock = threading.Lock()
        self._writers: list[Conversation] = []
        self._caught_up = False
        self._quoted: str | None = None
        self._redacted: dict[str, Any] = {}
        self._reworded: set[str] = set()
        self._offered: list[BaseMessage] = []
        self._reports: list[BaseMessage] = []
        self._stored_ids: dict[str | None, str] = {}

    @property
    def is_stored(self) -> bool:
        return bool(self._writers)

    def start_in(self, messages: Sequence[BaseMessage]) -> int | None:
        """Where the turn begins among a node's messages. None if the node was given only a task."""
        humans = [place for place, each in enumerate(messages) if role_of(each) == "user"]
        asked = {each.id for each in self._asked}
        opening = next((place for place in humans if messages[place].id in asked), None)
        if opening is None:  # a node may have put the question in a template
            return next((place for place in reversed(humans) if self._quotes_user(messages[place])), None)
        if not self._said.resumed:
            return opening
        # A graph that asks by interrupts has stored the exchanges before the last one, and the window has them.
        users = [place for place in humans if place >= opening and self.is_users(messages[place])]
        known = self._reader.known(messages[place].id for place in users)
        return next((place for place in users if messages[place].id not in known), users[-1])

    def so_far(self) -> list[BaseMessage]:
        """The question, and what the nodes have offered since."""
        with self._lock:
            return [*(self._asked or [HumanMessage(self._quoted or "")]), *self._offered]

    def is_users(self, message: BaseMessage) -> bool:
        asked = any(message.id == each.id for each in self._asked)
        vouched_for = message.response_metadata.get(ASIDE) is False
        return role_of(message) == "user" and (asked or vouched_for or text_of(message) in self._said.answers)

    def recognise(self, given: BaseMessage, sent: BaseMessage) -> None:
        """A node was `given` a question, and its other middleware made `sent` of it, perhaps by redacting."""
        quoted = self._said.quoted_in(text_of(given))
        if quoted is None:
            return
        with self._lock:
            self._quoted = self._quoted or quoted
            if sent.content != given.content:
                self._redacted[quoted] = _in_place_of(quoted, given, sent)
                self._reworded.add(text_of(sent))

    def join(self, conversation: Conversation) -> None:
        """A node that writes has the turn stored when the graph ends."""
        if not self._belongs_to(conversation):
            return
        with self._lock:
            self._writers.append(conversation)
            self._catch_up(conversation)
        runs.at_end(self._graph, conversation.key, self._finish)

    def offer(self, messages: Sequence[BaseMessage]) -> None:
        """What a node answered to the user's question. It is stored if the graph's own messages show no reply."""
        with self._lock:
            self._offered += messages

    def report(self, messages: Sequence[BaseMessage]) -> None:
        """What a node answered to a task, such as a rewritten question. It counts only if the output shows it."""
        with self._lock:
            self._reports += filter(is_reply, messages)

    def save(self, conversation: Conversation, state: Any, *, finished: bool = True) -> None:
        """Store what the state holds of this turn. Doing so again adds only what is new."""
        with self._lock:
            messages = self._identified(runs.messages_in(state))
            if not self._asked and messages:
                self._earlier, self._asked = self._split(messages)
            self._catch_up(conversation)
            question, traced = self._question(messages)
            if not question:
                return
            before = {each.id for each in (*self._earlier, *self._asked, *question)}
            since = self._seen([each for each in messages if each.id not in before], finished=finished)
            if finished and not any(is_reply(each) for each in since):
                since += [each for each in self._offered_and_shown(state) if each not in since]
            # Without `messages`, a question has no lasting id that tells whether the interrupt stored it.
            if self._said.resumed and not messages and _was_last_asked(conversation, question[-1]):
                question = []
            if since or self._said.checkpointed or messages:
                self._store(conversation, [*question, *since], learn=traced)

    def _belongs_to(self, conversation: Conversation) -> bool:
        """A node may call an agent with ids of its own, to work in a scratch conversation or for another user."""
        if self._said.user_id not in (None, conversation.user.id):
            return False
        same_thread = self._graph.thread_id is None or str(self._graph.thread_id) == conversation.session.id
        return self._quoted is not None or (same_thread and self._said.user_id is not None)

    def _quotes_user(self, message: BaseMessage) -> bool:
        return text_of(message) in self._reworded or self._said.quoted_in(text_of(message)) is not None

    def _finish(self, output: Any) -> None:
        if output is runs.ABANDONED and not any(map(is_reply, self._offered)):
            return
        teaching = [each for each in self._writers if each.options.learn]
        self.save((teaching or self._writers)[0], output, finished=not self._graph.interrupted)

    def _split(self, messages: list[BaseMessage]) -> tuple[list[BaseMessage], list[BaseMessage]]:
        """The earlier turns, and the messages that opened this one."""
        questions = self._said.questions
        humans = [place for place, each in enumerate(messages) if role_of(each) == "user"]
        if questions:
            found = [place for place in humans if messages[place].id == questions[-1].id]
            found = found or [place for place in humans if text_of(messages[place]) == text_of(questions[-1])]
        elif self._said.resumed:
            found = [place for place in humans if self._said.quoted_in(text_of(messages[place]))] or humans
        else:
            return self._identified(self._graph.opening), []
        if not found:
            return [], []
        end = found[-1] + 1
        start = max(0, end - max(1, len(questions)))
        return messages[:start], messages[start:end]

    def _question(self, messages: list[BaseMessage]) -> tuple[list[BaseMessage], bool]:
        """As the graph has left it, and whether its words can be traced to the user."""
        now = {each.id: each for each in messages}
        earlier = {each.id for each in self._earlier}
        first = next((each for each in spoken(messages) if each.id not in earlier), None)
        made_by_a_node = first if first and role_of(first) == "user" and not first.name else None
        asked = [now.get(each.id, each) for each in self._asked]
        if made_by_a_node and not any(each.id in now for each in self._asked):
            if self._said.questions and not self._asked:  # these are the messages of a subgraph with a task
                return [], False
            quoted = self._said.quoted_in(text_of(made_by_a_node))
            if quoted is None:  # as from speech, or with something redacted
                return [made_by_a_node], False
            whole = quoted == text_of(made_by_a_node)
            asked = [made_by_a_node if whole else HumanMessage(quoted, id=made_by_a_node.id)]
        elif not asked and (words := self._quoted or self._said.question):
            asked = self._identified(self._said.questions or [HumanMessage(words)], by_run=True)
        return [_with_content(self._redacted.get(text_of(each)), each) for each in asked], True

    def _seen(self, messages: Sequence[BaseMessage], *, finished: bool) -> list[BaseMessage]:
        # Where no node writes, a `save_node` is there to store their replies.
        unwritten_too = not self._writers
        nodes = self._graph.nodes
        return seen(messages, is_users=self.is_users, nodes=nodes, unwritten_too=unwritten_too, finished=finished)

    def _offered_and_shown(self, output: Any) -> list[BaseMessage]:
        """With the output's answer as the reply. Failing that, the replies that it has, or else the last."""
        offered = self._seen(self._offered, finished=True)
        replies = [each for each in offered if is_reply(each)]
        answer = identity.first_of([output], *USUAL_OUTPUT_KEYS) or output
        if isinstance(answer, str) and answer.strip():
            same = [each for each in replies if text_of(each) == answer.strip()]
            reply = same[-1] if same else AIMessage(answer, id=made_id(self._graph.id, "answer"))
            return [*(each for each in offered if not is_reply(each)), reply]
        values = output.values() if isinstance(output, dict) else [output]
        texts = [text_of(each) if isinstance(each, BaseMessage) else str(each) for each in values]
        if not replies and not self._asked:
            return [
                *offered,
                *(each for each in self._reports if text_of(each) and text_of(each) in map(str.strip, texts)),
            ]
        shown = [each for each in replies if any(text_of(each) in text for text in texts)] or replies[-1:]
        return [each for each in offered if not is_reply(each) or each in shown]

    def _history(self) -> list[BaseMessage]:
        """In turns that were not watched, only a name tells an agent's message from the user's."""
        return seen(answered(self._earlier), is_users=lambda each: not each.name, unwritten_too=not self._writers)

    def _catch_up(self, conversation: Conversation) -> None:
        """Store the earlier turns that the transcript lacks: a resent history, or turns in which no node had memory."""
        if self._caught_up:
            return
        if self._resent:
            conversation.sync(to_stored(each, keep_id=True) for each in self._history())
        else:
            history = self._history()
            lacking = _lacking(conversation, history)
            if lacking and not (len(lacking) == len(history) and _was_erased(conversation)):
                conversation.add(to_stored(each, keep_id=True) for each in lacking)
        self._caught_up = True

    def _store(self, conversation: Conversation, turn: list[BaseMessage], *, learn: bool) -> None:
        unnamed = [each.id for each in turn if each.id and each.id not in self._stored_ids]
        known = conversation.known(unnamed)
        if self._said.resumed:  # the state may have the question as it was before a node redacted it
            turn = [each for each in turn if each.id not in known or role_of(each) != "user"]
        # LangChain stamps an id on a message object, which may be sent again, and a cached reply keeps its id.
        repeats = set() if self._said.checkpointed else known
        self._stored_ids |= {id: made_id(self._graph.id, id) if id in repeats else id for id in unnamed}
        stored = [replace(to_stored(each), id=self._stored_ids.get(each.id)) for each in turn]
        if self._resent:
            conversation.sync([*(to_stored(each, keep_id=True) for each in self._history()), *stored])
        else:
            conversation.add(stored, learn=learn)

    def _identified(self, value: Any, *, by_run: bool = False) -> list[BaseMessage]:
        lasting = self._said.checkpointed and not by_run
        return identified(as_messages(value), "" if lasting else self._graph.id)


def _with_content(content: Any, message: BaseMessage) -> BaseMessage:
    return message if content is None else message.model_copy(update={"content": content})


def _in_place_of(quoted: str, given: BaseMessage, sent: BaseMessage) -> Any:
    """What other middleware made of the user's words, without the template that a node put around them."""
    before, _, after = text_of(given).partition(quoted)
    return text_of(sent).removeprefix(before).removesuffix(after) if before or after else sent.content


def _lacking(conversation: Conversation, history: Sequence[BaseMessage]) -> list[BaseMessage]:
    """The turns after the last one that the session knows, and what plain nodes added to that after an interrupt."""
    lacking: list[Sequence[BaseMessage]] = []
    for turn in reversed(turns_of(history)):
        if known := conversation.known(each.id for each in turn):
            lacking.append(_rest_of(turn, known, conversation))
            break
        lacking.append(turn)
    return [message for turn in reversed(lacking) for message in turn]


def _rest_of(turn: Sequence[BaseMessage], known: set[str], conversation: Conversation) -> Sequence[BaseMessage]:
    """Nothing unless the transcript ends in this turn: it may have been cleared, or have gone on."""
    end = max(place for place, each in enumerate(turn) if each.id in known)
    rest = turn[end + 1 :]
    return rest if rest and [each.id for each in conversation.session.messages(last=1)] == [turn[end].id] else []


def _was_last_asked(conversation: Conversation, question: BaseMessage) -> bool:
    asked = [each.text.strip() for each in conversation.session.messages(last=_LOOK_BACK) if each.role == "user"]
    return asked[-1:] == [text_of(question)]


def _was_erased(conversation: Conversation) -> bool:
    """Erasing leaves no ids to tell by, and a checkpoint must not bring the conversation back."""
    return bool(conversation.user.audit(action="erase", limit=1))
