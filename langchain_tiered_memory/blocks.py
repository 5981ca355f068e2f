"""LangChain's content blocks, in any provider's dialect, as stored parts and back.

A block is split into a part, which every framework reads, and a mould: the block without its text or bytes, and the
path where they belong. A mould is filled from the part as the window gives it, so it cannot undo a cut or a redaction.
"""

from itertools import accumulate
from typing import Any

from tiered_memory.types import REASONING_PARTS

Part = dict[str, Any]
Mould = dict[str, Any]
Path = list[str]

CALL_ARGUMENTS = {"tool_use": "input", "tool_call": "args", "invalid_tool_call": "args", "function_call": "arguments"}
"""Blocks that repeat a message's tool calls, and where each holds the arguments."""

_REASONING_PATHS: list[Path] = [["reasoning"], ["thinking"], ["reasoning_content", "text"], ["text"]]
_BYTES_PATHS: list[Path] = [["base64"], ["data"], ["source", "data"]]
_URL_PATHS: list[Path] = [["url"], ["source", "url"], ["image_url"]]
_PAYLOADS: dict[str, Path] = {
    "image_url": ["image_url", "url"],
    "input_audio": ["input_audio", "data"],
    "file": ["file", "file_data"],
    "non_standard": ["value"],
}
_GAP = "\n\n"
_AUDIO_FORMATS = {"mpeg": "mp3", "x-wav": "wav"}


def split(block: str | dict[str, Any]) -> tuple[Part, Mould]:
    if isinstance(block, str):
        return {"type": "text", "text": block}, {"type": "text", "path": []}
    part, path = _translated(block)
    if part == block and part["type"] != "reasoning":
        return part, {"type": part["type"]}
    mould = {"type": part["type"], "block": _with(block, path, None), "path": path}
    if path == ["summary"]:
        mould["lengths"] = [len(each.get("text", "")) for each in block["summary"]]
    return part, mould


def fill(mould: Mould, part: Part) -> Any:
    if "path" not in mould:
        return part
    if mould["path"] is None:
        return mould["block"]
    payload = _at(part, _PAYLOADS.get(part["type"], [part["type"]]))
    if mould["path"] in _BYTES_PATHS and part["type"] in ("image_url", "file"):
        payload = payload.partition(";base64,")[2]
    if mould["path"] == ["summary"]:
        payload = [{"type": "summary_text", "text": text} for text in _paragraphs(payload, mould.get("lengths", []))]
    return _with(mould.get("block"), mould["path"], payload)


def _paragraphs(summary: str, lengths: list[int]) -> list[str]:
    """The pieces that a summary was joined from, unless it has changed since."""
    starts = list(accumulate((length + len(_GAP) for length in lengths), initial=0))
    if starts[-1] - len(_GAP) != len(summary):
        return [summary] if summary else []
    return [summary[start : start + length] for start, length in zip(starts, lengths, strict=False)]


def _translated(block: dict[str, Any]) -> tuple[Part, Path | None]:
    kind = block.get("type")
    if not isinstance(kind, str):
        return {"type": "non_standard", "value": block}, []
    if kind in ("text", "text-plain", "input_text", "output_text") and isinstance(block.get("text"), str):
        return {"type": "text", "text": block["text"]}, ["text"]
    if kind in REASONING_PARTS:
        return _reasoning(block)
    if kind == "non_standard" and _at(block, ["value", "type"]) in REASONING_PARTS:  # sealed, so with no text
        return {"type": "reasoning", "reasoning": ""}, None
    if kind in ("image", "image_url", "input_image") and (path := _first(block, _URL_PATHS)):
        return {"type": "image_url", "image_url": {"url": _at(block, path)}}, path
    if kind in ("image", "audio", "file", "document") and (path := _first(block, _BYTES_PATHS)):
        return _attachment(kind, block, _at(block, path)), path
    return block, None


def _reasoning(block: dict[str, Any]) -> tuple[Part, Path | None]:
    if isinstance(block.get("summary"), list):
        text = _GAP.join(each.get("text", "") for each in block["summary"])
        return {"type": "reasoning", "reasoning": text}, ["summary"]
    path = _first(block, _REASONING_PATHS)
    return {"type": "reasoning", "reasoning": _at(block, path) if path else ""}, path


def _attachment(kind: str, block: dict[str, Any], data: str) -> Part:
    mime = block.get("mime_type") or _at(block, ["source", "media_type"]) or "application/octet-stream"
    if kind == "audio":
        subtype = mime.partition("/")[2]
        return {"type": "input_audio", "input_audio": {"data": data, "format": _AUDIO_FORMATS.get(subtype, subtype)}}
    url = f"data:{mime};base64,{data}"
    if kind == "image":
        return {"type": "image_url", "image_url": {"url": url}}
    name = block.get("filename") or _at(block, ["extras", "filename"]) or _at(block, ["metadata", "filename"])
    return {"type": "file", "file": {"file_data": url} | ({"filename": name} if name else {})}


def _first(block: dict[str, Any], paths: list[Path]) -> Path | None:
    return next((path for path in paths if isinstance(_at(block, path), str)), None)


def _at(value: Any, path: Path) -> Any:
    for step in path:
        value = value.get(step) if isinstance(value, dict) else None
    return value


def _with(block: Any, path: Path | None, payload: Any) -> Any:
    if path is None:
        return block
    return block | {path[0]: _with(block[path[0]], path[1:], payload)} if path else payload
