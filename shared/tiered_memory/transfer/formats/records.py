"""From a record to checked messages."""

import json
import re
from collections.abc import Iterator
from itertools import chain, groupby
from typing import Any

from tiered_memory.errors import InvalidInput
from tiered_memory.inputs.messages import checked_message, checked_messages
from tiered_memory.language import labels
from tiered_memory.message import REASONING_PARTS, TEXT_PARTS
from tiered_memory.transfer.entries import BOOKKEEPING, Conversation, Entry, Reading, Said
from tiered_memory.transfer.formats import mem0, messengers, speakers
from tiered_memory.transfer.formats.record import Record
from tiered_memory.transfer.formats.speakers import Speaker, take_speaker
from tiered_memory.transfer.times import When

Fields = dict[str, Any]
_FOR_INTAKE = ("native", "refusal", "reasoning", "reasoning_content", "function_call", "annotations", "audio")
_TYPES_OF_MESSAGES = ("", "message", "text", "chat", "default")
_TURN = re.compile(r"\n\n(Human|Assistant):")
_NOT_A_MESSAGE = "it is not a message. Give it a role and content, or a question and an answer."


def entries_in(fields: Fields | None, reading: Reading, line: int, conversation: int) -> Iterator[Entry]:
    """`None` stands for a record that its reader knows to hold nothing said."""
    plain = None if fields is None else messengers.plain_message(fields)
    if plain is None:
        reading.skipped[BOOKKEEPING] += 1
        return
    record = Record(plain)
    if record.is_memory:
        yield mem0.remembered(record, reading, line)
        return
    if record.is_pair:
        messages = _pair(record, reading)
    elif speaker := take_speaker(record, reading):
        messages = _messages(record, speaker, reading.conversations[conversation])
    else:
        _skip_bookkeeping(record, reading, line)
        return
    session = record.take_id("session")
    when = record.take_time(reading, line)
    if messages[0]["role"] == "user" and (users := record.values("user_id")):
        reading.note_user(users[0])
    metadata = record.take_metadata(reading)
    is_forwarded = messengers.is_forwarded(metadata)
    found = (said(each | {"metadata": metadata}, reading, session or conversation, when) for each in messages)
    for place, each in enumerate(chain.from_iterable(found)):
        yield each._replace(is_reply=place > 0, is_forwarded=is_forwarded)


def chosen_answer(beside: Fields, reading: Reading, line: int, conversation: int) -> Iterator[Said]:
    """Preference data has the last answer beside the conversation."""
    if beside.get("chosen") and reading.conversations[conversation].last_role != "assistant":
        yield from said(_side("assistant", beside["chosen"], reading)[-1], reading, conversation, None)


def said(fields: Fields, reading: Reading, conversation: str | int, when: When) -> Iterator[Said]:
    """One message in the shape that `add` takes; none if it held only recalled text."""
    try:
        checked = checked_messages([fields], reading.redact)
    except InvalidInput:
        checked_message(fields, "the message")  # the same fault, worded for one message
        raise
    if isinstance(conversation, int):
        reading.conversations[conversation].last_role = fields["role"]
    return (Said(conversation, message, when) for message in checked)


def _skip_bookkeeping(record: Record, reading: Reading, line: int) -> None:
    """What names no speaker is bookkeeping if it has no text, or says that it is of another type."""
    if record.left.keys() >= {"namespace", "key", "value"}:
        raise InvalidInput(
            "it is an item of a LangGraph store. Copy that store with langchain_tiered_memory.import_store."
        )
    if any(value for meaning in ("content", "question", "answer", "instruction") for value in record.values(meaning)):
        kind = next(iter(record.values("role")), None) or record.left.get("event") or record.left.get("kind") or ""
        if labels.label(str(kind)) in _TYPES_OF_MESSAGES:
            raise InvalidInput(_NOT_A_MESSAGE)
        reading.first_untold_line = reading.first_untold_line or line
    reading.first_skipped_line = reading.first_skipped_line or line
    reading.skipped[BOOKKEEPING] += 1


def _pair(record: Record, reading: Reading) -> list[Fields]:
    instruction = record.take("instruction")
    has_input = bool(instruction) and record.has("question")
    if has_input:
        record.take("content")  # the whole example once more, in a prompt's template
    question = record.take("content" if record.has("content") and not has_input else "question")
    if instruction and not question and isinstance(record.left.get("context"), str):
        question = record.left.pop("context")
    if instruction and isinstance(instruction, str) and isinstance(question, str | None):
        question = f"{instruction}\n\n{question}" if question else instruction
    answer = record.take("answer")
    if question is None and answer is None:
        raise InvalidInput("it has neither a question nor an answer. Fill it in, or remove it.")
    if record.take("rejected") and question is None and isinstance(answer, str):
        answer = _turns_in(answer) or answer
    if isinstance(question, dict) and isinstance(question.get("messages"), list):
        question = question["messages"]
    asked = _side("user", question, reading)
    answered = _side("assistant", answer, reading)
    repeats_question = any(each["role"] == "user" for each in answered)
    return answered if repeats_question else [*_earlier_pairs(record), *asked, *answered]


def _turns_in(transcript: str) -> list[Fields]:
    """Some preference data has each whole conversation as one text."""
    before, *pieces = _TURN.split(f"\n\n{transcript.lstrip()}")
    turns = zip(pieces[::2], pieces[1::2], strict=True)
    return [] if before else [{"role": role, "content": text.strip()} for role, text in turns]


def _earlier_pairs(record: Record) -> list[Fields]:
    pairs = record.left.get("history")
    if not isinstance(pairs, list):
        return []
    if not all(isinstance(pair, list) and len(pair) == 2 for pair in record.left.pop("history")):
        raise InvalidInput("its history is not a list of pairs. Give each as [question, answer].")
    roles = ("user", "assistant")
    return [{"role": role, "content": text} for pair in pairs for role, text in zip(roles, pair, strict=True)]


def _side(role: str, given: Any, reading: Reading) -> list[Fields]:
    """A question or an answer is a content, a message, or a list of messages."""
    listed = given if isinstance(given, list) else [given]
    if not listed or not all(isinstance(each, dict) and each.keys() & {"role", "from"} for each in listed):
        return [] if given is None else [{"role": role, "content": _joined_pieces(given)}]
    talk = Conversation()
    found = []
    for record in map(Record, listed):
        found += _messages(record, take_speaker(record, reading) or Speaker(role), talk)
    return found


def _messages(record: Record, speaker: Speaker, talk: Conversation) -> list[Fields]:
    extras = {name: record.left.pop(name) for name in _FOR_INTAKE if name in record.left}
    if not (record.has("content") or record.has("tool_calls") or extras):
        raise InvalidInput(_NOT_A_MESSAGE)
    content = _content(record)
    if speaker.role == speakers.CALL:
        return [_calls(content, talk)]
    if speaker.role == speakers.RESULT:
        return _results(content, talk)
    name = record.take_id("name") or speaker.name
    # Old function results and most logs name no call. The window leaves such a result out; recall finds it.
    answers = record.take_id("tool_call_id") or (name or "unknown" if speaker.role == "tool" else None)
    fields = {"role": speaker.role, "content": content, "id": record.take_id("id"), "name": name}
    return [extras | fields | {"tool_calls": record.take("tool_calls"), "tool_call_id": answers}]


def _calls(content: Any, talk: Conversation) -> Fields:
    """ShareGPT's calls have no ids, so they are numbered."""
    parsed = _as_json(content)
    functions = parsed if isinstance(parsed, list) else [parsed]
    if not functions or not all(isinstance(each, dict) and isinstance(each.get("name"), str) for each in functions):
        raise InvalidInput(
            'its function call is not JSON like {"name": …, "arguments": …}. '
            "Mend it, or set roles to function_call=assistant to keep such calls as text."
        )
    calls = [{"id": f"call_{talk.calls + n}", "function": each} for n, each in enumerate(functions, 1)]
    talk.unanswered = len(calls)
    talk.calls += len(calls)
    return {"role": "assistant", "content": None, "tool_calls": calls}


def _results(content: Any, talk: Conversation) -> list[Fields]:
    """The results of several calls come as one list, or one after the other."""
    parsed = _as_json(content)
    outputs = (
        parsed if talk.unanswered > 1 and isinstance(parsed, list) and len(parsed) == talk.unanswered else [content]
    )
    results = []
    for output in outputs:
        text = output if isinstance(output, str) else json.dumps(output, ensure_ascii=False)
        call_id = f"call_{talk.calls - talk.unanswered + 1}" if talk.unanswered else "unknown"
        talk.unanswered = max(talk.unanswered - 1, 0)
        results.append({"role": "tool", "content": text, "tool_call_id": call_id})
    return results


def _as_json(content: Any) -> Any:
    try:
        return json.loads(content) if isinstance(content, str) else content
    except (ValueError, RecursionError):
        return None


def _content(record: Record) -> Any:
    content = record.take("content")
    while isinstance(content, str | list) and (others := record.values("content")) and isinstance(others[0], str):
        other = record.take("content")
        if isinstance(content, str) and content and other and other != content:
            raise InvalidInput("two of its fields could be the message, such as content and text. Rename one of them.")
        content = content or other
    return str(content) if type(content) in (int, float) else _joined_pieces(content)


def _joined_pieces(content: Any) -> Any:
    """Messengers cut a text into plain and marked-up pieces, such as {"type": "bold", "text": "Friday"}."""
    if not isinstance(content, list) or not any(map(_is_marked_up, content)):
        return content
    parts: list[Any] = []
    for is_text, run in groupby(content, key=lambda piece: _text_of(piece) is not None):
        pieces = list(run)
        parts += ["".join(_text_of(piece) or "" for piece in pieces)] if is_text else pieces
    return parts[0] if len(parts) == 1 else parts


def _is_marked_up(piece: Any) -> bool:
    return isinstance(piece, dict) and _text_of(piece) is not None and piece.get("type") not in tuple(TEXT_PARTS)


def _text_of(piece: Any) -> str | None:
    if not isinstance(piece, dict):
        return piece if isinstance(piece, str) else None
    text = piece.get("text")
    if not isinstance(text, str) or piece.get("type") in tuple(REASONING_PARTS):
        return None
    return f"{text} ({piece['href']})" if piece.get("href") not in (None, text) else text
