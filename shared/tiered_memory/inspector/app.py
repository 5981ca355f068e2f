"""The routes. Every page stands right under the token, so that all links are relative."""

from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path
from urllib.parse import parse_qsl

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from tiered_memory.errors import InvalidInput, NotFound, TieredMemoryError
from tiered_memory.inspector import actions, details, download, lists, overview
from tiered_memory.inspector.guard import Guard
from tiered_memory.inspector.render import render
from tiered_memory.inspector.tickets import Tickets
from tiered_memory.inspector.visit import Visit
from tiered_memory.memory import TieredMemory

Handler = Callable[[Visit], Response]

_MOST_FORM_BYTES = 32 * 2**20  # the longest text, percent-encoded
_PAGES: dict[str, Handler] = {
    "": lists.users,
    "health": details.health,
    "user": overview.tiers,
    "conversations": lists.conversations,
    "conversation": lists.conversation,
    "memories": lists.memories,
    "archive": lists.archive,
    "audit": lists.audit,
    "items": lists.items,
    "memory": details.by_id,
    "forgetting": details.loss,
    "message": details.message,
}
_FORMS: dict[str, Handler] = {
    "user": overview.tiers,
    "archive": lists.archive,
    "ask": actions.ask,
    "search": actions.search,
    "filter": actions.filter_audit,
    "rename": actions.rename,
    "resolve": actions.resolve,
    "correct": actions.correct,
    "pin": actions.pin,
    "forget": actions.forget,
    "export": download.export,
}


def create_app(memory: TieredMemory, token: str) -> ASGIApp:
    tickets = Tickets()

    def route(name: str, handler: Handler, method: str) -> Route:
        async def endpoint(request: Request) -> Response:
            visit = Visit(memory, {**request.query_params, **await _form(request)}, tickets)
            return await run_in_threadpool(handler, visit)

        return Route(f"/{token}/{name}", endpoint, methods=[method])

    def error_page(request: Request, error: Exception) -> Response:
        if isinstance(error, HTTPException):
            status, explanation = error.status_code, error.detail
        else:
            status = 404 if isinstance(error, NotFound) else 400 if isinstance(error, InvalidInput) else 503
            explanation = str(error)
        return render("error", status=status, title=HTTPStatus(status).phrase, explanation=explanation, code=status)

    routes = [
        *(route(name, handler, "GET") for name, handler in _PAGES.items()),
        *(route(name, handler, "POST") for name, handler in _FORMS.items()),
        Mount(f"/{token}/static", StaticFiles(directory=Path(__file__).with_name("static"))),
    ]
    handlers = {TieredMemoryError: error_page, HTTPException: error_page}
    return Guard(Starlette(routes=routes, exception_handlers=handlers), token)


async def _form(request: Request) -> dict[str, str]:
    body = bytearray()
    async for piece in request.stream():
        body += piece
        if len(body) > _MOST_FORM_BYTES:
            raise HTTPException(413, f"A form may hold {_MOST_FORM_BYTES // 2**20} MB, so nothing was changed.")
    try:
        fields = parse_qsl(body.decode(errors="replace"), keep_blank_values=True, max_num_fields=10)
    except ValueError:
        raise InvalidInput("The form has too many fields, so nothing was changed. Use the page's own.") from None
    return {name: value.replace("\r\n", "\n") for name, value in fields}
