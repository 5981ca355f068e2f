"""A user's export, as a download."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import quote

from starlette.responses import Response, StreamingResponse

from tiered_memory.inspector.visit import Visit

_PIECE_BYTES = 2**18
_LONGEST_NAME = 50  # characters, so that any script stays within a file name's 255 bytes
_NOT_IN_A_FILE_NAME = re.compile(r'[\\/:*?"<>|%]')


def export(visit: Visit) -> Response:
    """The copy on disk goes when the download ends, or is abandoned."""
    with ExitStack() as stack:
        path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "export.jsonl")
        visit.user.export(path)
        cleanup = stack.pop_all()

    def pieces() -> Iterator[bytes]:
        with cleanup, path.open("rb") as file:
            while piece := file.read(_PIECE_BYTES):
                yield piece

    headers = {"Content-Disposition": _attachment(visit.user.id), "Content-Length": str(path.stat().st_size)}
    return StreamingResponse(pieces(), media_type="application/jsonl", headers=headers)


def _attachment(user_id: str) -> str:
    """RFC 6266: browsers take `filename*`, and other clients the ASCII name."""
    printable = "".join(each if each.isprintable() else "_" for each in user_id[:_LONGEST_NAME])
    name = f"memory-{_NOT_IN_A_FILE_NAME.sub('_', printable)}.jsonl"
    plain = "".join(each if each.isascii() else "_" for each in name)
    return f"attachment; filename=\"{plain}\"; filename*=UTF-8''{quote(name, safe='')}"
