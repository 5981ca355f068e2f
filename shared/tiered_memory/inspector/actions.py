"""What the forms do. Each change ends in a redirect, so that reloading never repeats it."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from starlette.responses import Response, StreamingResponse

from tiered_memory.inspector.visit import Visit

_PIECE_BYTES = 2**18


def resolve(visit: Visit) -> Response:
    accept = visit.choice("accept")
    visit.user.resolve(visit.required("id"), accept=accept)
    return visit.go_to("user", done="accepted" if accept else "rejected")


def correct(visit: Visit) -> Response:
    right = visit.user.correct(visit.required("id"), visit.required("text"))
    return visit.go_to("memory", id=right.id, done="corrected")


def pin(visit: Visit) -> Response:
    memory = visit.user.pin(visit.required("id"), pinned=visit.choice("pinned"))
    return visit.go_to("memory", id=memory.id, done="pinned" if memory.pinned else "unpinned")


def forget(visit: Visit) -> Response:
    visit.user.forget(visit.required("id"))
    return visit.go_to("user", done="forgotten")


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

    name = "".join(each if each.isascii() and each.isalnum() else "_" for each in visit.user.id[:40])
    headers = {
        "Content-Disposition": f'attachment; filename="memory-{name}.jsonl"',
        "Content-Length": str(path.stat().st_size),
    }
    return StreamingResponse(pieces(), media_type="application/jsonl", headers=headers)
