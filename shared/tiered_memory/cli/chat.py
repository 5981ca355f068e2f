"""`chat`: a terminal chat with any OpenAI-compatible server, with memory."""

import sys
import uuid
from collections.abc import Iterator
from contextlib import closing, suppress
from datetime import UTC, datetime
from typing import Annotated

import typer

from tiered_memory.cli import terminal, views
from tiered_memory.cli.background import finish_work
from tiered_memory.cli.store import TimezoneOption, UserOption, chosen_settings, open_memory
from tiered_memory.errors import InvalidInput, ModelError, TieredMemoryError
from tiered_memory.models import specs
from tiered_memory.models.failures import Failure, as_failure
from tiered_memory.models.openai import Server
from tiered_memory.types import Context, Message
from tiered_memory.user import UserMemory

_SYSTEM = "You are a helpful assistant."
_REPLY_SECONDS = 300.0
_FIX = "Check OPENAI_BASE_URL and --model, and that the server runs."
_HELP = """\
/recalled  what the model was given for the last message
/facts     the profile
/new       start a new conversation
/quit      leave; so does Ctrl-D"""


def chat(
    context: typer.Context,
    user: UserOption,
    model: Annotated[
        str | None, typer.Option("--model", metavar="MODEL", help="The model that replies. Default: that of --llm.")
    ] = None,
    session: Annotated[
        str | None, typer.Option("--session", metavar="ID", help="A conversation to continue. Default: a new one.")
    ] = None,
    system: Annotated[str, typer.Option("--system", metavar="TEXT", help="The system prompt.")] = _SYSTEM,
    timezone: TimezoneOption = None,
) -> None:
    """Chat with a model that remembers you.

    The server is OpenAI (set OPENAI_API_KEY) or any compatible one (set OPENAI_BASE_URL). In the chat, /recalled
    shows what the model was given.
    """
    name = _model_name(model or chosen_settings(context)["llm"])
    server = Server(None, None, _REPLY_SECONDS, None)
    with closing(server), open_memory(context, create=True, worker=True) as memory:
        person = memory.user(user, timezone=timezone, via="cli")
        conversation = _Conversation(person, server, name, system)
        conversation.start(session)
        for line in _lines():
            if line.strip() in ("/quit", "/exit"):
                break
            conversation.handle(line)
        finish_work(person)
    raise typer.Exit(1 if conversation.failed and not sys.stdin.isatty() else 0)


class _Conversation:
    def __init__(self, user: UserMemory, server: Server, model: str, system: str) -> None:
        self._user, self._server, self._model, self._system = user, server, model, system
        self._given: Context | None = None
        self.failed = False

    def start(self, id: str | None = None) -> None:
        fresh = f"chat-{datetime.now(UTC):%Y%m%d-%H%M}-{uuid.uuid4().hex[:6]}"
        self._session, self._given = self._user.session(fresh if id is None else id), None
        terminal.note(f"Conversation {self._session.id} with {self._model}. /help lists the commands.", "dim")

    def handle(self, line: str) -> None:
        commands = {"/recalled": self._show_recalled, "/facts": self._show_facts, "/new": self.start}
        word = line.strip()
        try:
            if word.startswith("/") and word[1:].isalpha():  # a path such as /etc/hosts is a message
                commands.get(word, lambda: terminal.say(_HELP))()
            elif word:
                self._answer(line)
        except TieredMemoryError as error:
            self.failed = True
            terminal.note(f"Error: {error}", "red")

    def _answer(self, question: str) -> None:
        """The exchange is stored once the reply is whole, so that a failed turn leaves no half of it."""
        self._given = self._session.context(question)
        try:
            reply = terminal.stream(self._reply_to(self._given))
        except KeyboardInterrupt:
            terminal.note("Stopped. This turn was not stored.", "yellow")
        else:
            self._session.add([Message("user", question), Message("assistant", reply)])

    def _reply_to(self, given: Context) -> Iterator[str]:
        completions = self._server.client(_REPLY_SECONDS, urgent=True).chat.completions
        request = {"model": self._model, "messages": given.to_openai(self._system), "timeout": _REPLY_SECONDS}
        said = finished = False
        try:
            with completions.create(**request, stream=True) as chunks:
                for choice in (choice for chunk in chunks for choice in chunk.choices or ()):
                    finished = finished or bool(choice.finish_reason)
                    if choice.delta and (piece := choice.delta.content or choice.delta.refusal):
                        said = True
                        yield piece
            if not (said and finished):
                raise Failure("broke off its reply" if said else "sent no reply")
        except Exception as error:  # noqa: BLE001 - the model boundary
            failure = as_failure("The model", error)
            raise ModelError(f"{failure}, so this turn was not stored. {failure.fix or _FIX}") from None

    def _show_recalled(self) -> None:
        if (given := self._given) is None:
            terminal.say("Nothing has been asked yet.")
            return
        terminal.say(given.text or "Nothing was recalled.", "cyan")
        window = terminal.counted(len(given.messages), "message")
        terminal.say(f"With {window} of this conversation: {given.tokens:,} tokens ({views.token_split(given)}).")
        for reason in given.degraded:
            terminal.say(f"Degraded: {reason}", "yellow")

    def _show_facts(self) -> None:
        finish_work(self._user)
        profile = self._user.facts()
        terminal.console().print(views.facts(profile) if profile else "No facts are known.")


def _model_name(spec: str | None) -> str:
    if not spec:
        raise InvalidInput("No model is chosen. Pass --model MODEL, or set TIERED_MEMORY_LLM to openai:MODEL.")
    provider, model = specs.split(spec)
    return model if provider == "openai" and model else spec


def _lines() -> Iterator[str]:
    at_terminal = sys.stdin.isatty()
    if at_terminal:
        with suppress(ImportError):
            import readline  # noqa: F401 - gives `input` a history, and editing that knows wide characters
    while True:
        try:
            yield input("\nyou> " if at_terminal else "")
        except (EOFError, KeyboardInterrupt):
            if at_terminal:
                print()
            return
