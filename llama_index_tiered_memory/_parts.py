"""One content block as one stored part, and back. A local file is read; a URL is never fetched."""

import base64
import binascii
from io import IOBase
from typing import Any, Self

from llama_index.core.base.llms.types import AudioBlock, DocumentBlock, ImageBlock, TextBlock, VideoBlock
from llama_index.core.utils import resolve_binary

from tiered_memory.providers.parts import text_of
from tiered_memory.types import TEXT_PARTS

Part = dict[str, Any]
Block = TextBlock | ImageBlock | AudioBlock | VideoBlock | DocumentBlock

_UNKNOWN_TYPE = "application/octet-stream"


class _NoTemplate:
    """The context engines use the history as a prompt template, which would fill in a user's `{context_str}`."""

    def get_template_vars(self) -> list[str]:
        return []

    def format_vars(self, **kwargs: Any) -> Self:
        return self


class LiteralText(_NoTemplate, TextBlock):
    pass


class LiteralDocument(_NoTemplate, DocumentBlock):
    pass


def text_block(text: str) -> TextBlock:
    """Plain where it can be, since blocks of different classes are never equal."""
    return LiteralText(text=text) if "{" in text else TextBlock(text=text)


def to_part(block: Block) -> Part:
    if isinstance(block, TextBlock):
        return {"type": "text", "text": block.text}
    if isinstance(block, ImageBlock):
        data = _encoded(block.image, block.path)
        url = _data_url(block.image_mimetype, data) if data else str(block.url or "")
        return {"type": "image_url", "image_url": _present(url=url, detail=block.detail)}
    if isinstance(block, AudioBlock):
        if data := _encoded(block.audio, block.path):
            return {"type": "input_audio", "input_audio": _present(data=data, format=block.format)}
        return {"type": "audio", "url": str(block.url or "")}
    if isinstance(block, VideoBlock):
        data = _encoded(block.video, block.path)
        source = {"base64": data} if data else {"url": str(block.url or "")}
        return _present(type="video", mime_type=block.video_mimetype, **source)
    if data := _encoded(block.data, block.path):
        file = _present(file_data=_data_url(block.document_mimetype, data), filename=block.title)
        return {"type": "file", "file": file}
    return _present(type="file", url=block.url, mime_type=block.document_mimetype, filename=block.title)


def to_block(part: Part) -> Block | None:
    """None for a part that LlamaIndex has no block for, such as a provider's file id."""
    kind = part["type"]
    if kind in TEXT_PARTS or kind == "refusal":
        return text_block(text_of(part))
    if text_of(part):  # a plain-text document
        return None
    inner = part.get(kind, part.get("source"))
    fields = inner if isinstance(inner, dict) else {"url": inner} if isinstance(inner, str) else part
    found = {name: value for name, value in fields.items() if isinstance(value, str)}
    data, url, mime_type = _source(found)
    if not data and not url:
        return None
    block: ImageBlock | AudioBlock | VideoBlock | DocumentBlock
    if kind in ("image_url", "image", "input_image"):
        block = ImageBlock(image=data, image_mimetype=mime_type, detail=found.get("detail"))
    elif kind in ("input_audio", "audio"):
        block = AudioBlock(audio=data, format=found.get("format"))
    elif kind == "video":
        block = VideoBlock(video=data, video_mimetype=mime_type)
    elif kind in ("file", "input_file", "document"):
        block = LiteralDocument(data=data, document_mimetype=mime_type, title=found.get("filename"))
    else:
        return None
    # Set afterwards: validation would respell the URL, and a resent message would no longer match the stored one.
    block.url = url
    return block


def _present(**fields: Any) -> Part:
    return {name: value for name, value in fields.items() if value is not None}


def _encoded(data: bytes | IOBase | None, path: Any) -> str | None:
    if isinstance(data, IOBase):
        data.seek(0)
        data = bytes(data.read())
    if not data and not path:
        return None
    return resolve_binary(raw_bytes=data or None, path=path, as_base64=True).read().decode()


def _data_url(mime_type: str | None, data: str) -> str:
    return f"data:{mime_type or _UNKNOWN_TYPE};base64,{data}"


def _source(fields: dict[str, str]) -> tuple[bytes | None, str | None, str | None]:
    """The bytes in base64 or else the URL, and the media type."""
    url = fields.get("url") or fields.get("file_url")
    mime_type = fields.get("mime_type") or fields.get("media_type")
    data = fields.get("file_data") or fields.get("base64") or fields.get("data")
    head, separator, rest = (data or url or "").partition(";base64,")
    if separator and head.startswith("data:"):
        data, mime_type = rest, head.removeprefix("data:")
    try:
        if data and base64.b64decode(data, validate=True):
            return data.encode(), None, mime_type
    except (binascii.Error, ValueError):
        return None, url, mime_type
    return None, url, mime_type
