"""The session logs of Claude Code and Codex. Both file much under the user's role that the user never typed."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from tiered_memory.errors import InvalidInput
from tiered_memory.inputs import checks
from tiered_memory.message import TEXT_PARTS
from tiered_memory.transfer.entries import BOOKKEEPING, UNSEEN, Entry, Reading, Said, at_line
from tiered_memory.transfer.formats.records import said
from tiered_memory.transfer.times import When

Json = dict[str, Any]
_TYPES = ("session_meta", "response_item", "file-history-snapshot", "queue-operation")
_NOT_THE_USERS = ("isMeta", "isSidechain", "isCompactSummary", "isVisibleInTranscriptOnly", "isApiErrorMessage")
_HARNESS_TAG = re.compile(r"\s*<(skill|(?:[a-z]+[-_ ])+[a-z]+)(?: [^<>\n]*=[^<>\n]*)?>")
_HARNESS_TEXTS = ("# AGENTS.md instructions", "[Request interrupted by user", "Caveat: The messages below were")
_IMAGE_LABEL = re.compile(r"</?image\b[^<>]*>")
_REMINDER = re.compile(r"<system-reminder>.*?(?:</system-reminder>|\Z)", re.DOTALL)
_AFTER_EDITOR_CONTEXT = "## My request for Codex:"
_CALLS = ("function_call", "custom_tool_call")
_RESULTS = ("function_call_output", "custom_tool_call_output")


class CodingRecord(NamedTuple):
    fields: Json
    line: int


def is_coding_record(fields: Json) -> bool:
    is_claude_codes = "sessionId" in fields and fields.keys() & {"parentUuid", "cwd", *_NOT_THE_USERS}
    has_message = isinstance(fields.get("message"), dict) and fields.get("type") in ("user", "assistant")
    return bool(is_claude_codes and has_message) or fields.get("type") in _TYPES or fields.get("record_type") == "state"


def converted(entries: Iterable[Entry | CodingRecord], reading: Reading) -> Iterator[Entry]:
    log = _Log(reading)
    for entry in entries:
        if isinstance(entry, CodingRecord):
            with at_line(entry.line):
                yield from log.take(*entry)
        else:
            yield entry
    yield from log.finish()


class _Log:
    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._session: str | int = 0
        self._is_of_a_subagent = False
        self._reply: tuple[Json, str | int, When] | None = None
        """Each block or item of a reply has its own line, and its calls must be one message."""

    def take(self, record: Json, line: int) -> Iterator[Said]:
        is_codex = "payload" in record or "message" not in record
        message = self._of_codex(record) if is_codex else self._of_claude_code(record)
        if isinstance(message, str):
            self._reading.skipped[message] += 1
            return
        when = self._reading.times.read(record.get("timestamp"), line)
        if message["role"] != "assistant":
            yield from self.finish()
            yield from said(message, self._reading, self._session, when)
        elif self._reply and self._reply[1] == self._session:
            for name in ("content", "tool_calls"):
                self._reply[0][name] = [*self._reply[0].get(name, ()), *message.get(name, ())]
        else:
            yield from self.finish()
            self._reply = message, self._session, when

    def finish(self) -> Iterator[Said]:
        if self._reply:
            message, session, when = self._reply
            self._reply = None
            yield from said(message | {"content": message.get("content") or None}, self._reading, session, when)

    def _of_claude_code(self, record: Json) -> Json | str:
        """The message, or why there is none."""
        message = record["message"]
        if record.get("type") not in ("user", "assistant") or not isinstance(message, dict):
            return BOOKKEEPING
        if any(record.get(flag) for flag in _NOT_THE_USERS) or message.get("model") == "<synthetic>":
            return UNSEEN
        self._session = checks.optional_identifier(record.get("sessionId"), "its sessionId") or self._session
        parts = _shown_parts(message.get("content"), record["type"])
        return {"role": record["type"], "content": parts, "id": record.get("uuid")} if parts else UNSEEN

    def _of_codex(self, record: Json) -> Json | str:
        """Its events repeat its items. Early versions wrote the items bare."""
        item = record.get("payload", record)
        if not isinstance(item, dict):
            return BOOKKEEPING
        if record.get("type") == "session_meta":
            self._session = checks.optional_identifier(item.get("id"), "the session's id") or 0
            self._is_of_a_subagent = isinstance(item.get("source"), dict) and "subagent" in item["source"]
        kind = item.get("type") if item is record or record.get("type") == "response_item" else None
        if kind not in ("message", *_CALLS, *_RESULTS):
            return BOOKKEEPING
        if self._is_of_a_subagent:
            return UNSEEN
        if kind in _CALLS:
            arguments = item.get("arguments") if kind == "function_call" else {"input": item.get("input")}
            call = {"id": item.get("call_id"), "function": {"name": item.get("name"), "arguments": arguments}}
            return {"role": "assistant", "tool_calls": [call]}
        if kind in _RESULTS:
            output = item.get("output")
            content = output if isinstance(output, str | list) else json.dumps(output, ensure_ascii=False)
            return {"role": "tool", "content": content, "tool_call_id": item.get("call_id")}
        role = item.get("role")
        parts = _shown_parts(item.get("content"), role) if role in ("user", "assistant") else []
        return {"role": role, "content": parts} if parts else UNSEEN


def _shown_parts(content: Any, role: object) -> list[Any]:
    """Reasoning is left out: its signature holds for that session alone."""
    parts = [{"type": "text", "text": content}] if isinstance(content, str) else content or []
    if not isinstance(parts, list) or not all(isinstance(part, dict) for part in parts):
        raise InvalidInput("its content is neither text nor a list of parts. Remove the line.")
    shown = []
    for part in parts:
        if str(part.get("type")) in TEXT_PARTS:
            text = str(part.get("text") or "")
            if text := _typed(text) if role == "user" else text.strip():
                shown.append({"type": "text", "text": text})
        elif part.get("type") not in ("thinking", "redacted_thinking"):
            shown.append(part)
    return shown


def _typed(text: str) -> str:
    """Without what the program wrapped around it, such as <environment_context> or a bare command."""
    text = _REMINDER.sub("", text)
    start = 0
    wrapped: dict[str, str] = {}
    while (tag := _HARNESS_TAG.match(text, start)) and (end := text.find(f"</{tag[1]}>", tag.end())) >= 0:
        wrapped[tag[1]] = text[tag.end() : end].strip()
        start = end + len(f"</{tag[1]}>")
    if arguments := wrapped.get("command-args"):
        return f"{wrapped.get('command-name', '')} {arguments}".strip()
    text = text[start:].rpartition(_AFTER_EDITOR_CONTEXT)[2].strip() or wrapped.get("user-memory-input", "")
    return "" if text.startswith(_HARNESS_TEXTS) or _IMAGE_LABEL.fullmatch(text) else text
