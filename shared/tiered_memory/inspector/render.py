"""Templates, and how stored values are shown in them. Everything is escaped; no template marks text as safe."""

import json
import re
from datetime import UTC
from functools import cache
from typing import Any
from urllib.parse import quote, urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from starlette.responses import HTMLResponse, Response

from tiered_memory.browse.values import Record
from tiered_memory.inspector.words import ACTIONS, SCORE_PARTS
from tiered_memory.language.finding import Needle
from tiered_memory.types import REASONING_PARTS, TEXT_PARTS, Item, Message

# Controls would be invisible, and direction overrides could make one text read as another.
_UNSEEN = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_BEFORE_A_MATCH = 40


def render(template: str, *, status: int = 200, **values: Any) -> Response:
    return HTMLResponse(_environment().get_template(f"{template}.html").render(values), status_code=status)


def link(page: str, **arguments: object) -> str:
    """Ids travel in the query, even from forms: a path or a hidden field would alter dots, slashes or line ends."""
    query = urlencode({name: value for name, value in arguments.items() if value is not None}, quote_via=quote)
    return f"./{page}?{query}" if query else f"./{page}"


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_visible,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"link": link, "tenant": "", "user_id": None, "notice": None}
    environment.globals |= {"actions": ACTIONS, "score_parts": SCORE_PARTS}
    environment.tests |= {
        "record": lambda thing: isinstance(thing, Record),
        "item": lambda thing: isinstance(thing, Item),
    }
    environment.filters |= {
        "clip": _clip,
        "day": lambda time: f"{time.astimezone(UTC):%Y-%m-%d}",
        "minute": lambda time: f"{time.astimezone(UTC):%Y-%m-%d %H:%M} UTC",
        "number": "{:,}".format,
        "json": lambda value: json.dumps(value, ensure_ascii=False),
        "pretty_json": lambda value: json.dumps(value, ensure_ascii=False, indent=2),
        "has": lambda text, query: Needle(query).is_in(text),
        "excerpt": _excerpt,
        "other_parts": _other_parts,
    }
    return environment


def _visible(value: object) -> object:
    if isinstance(value, str) and not isinstance(value, Markup):
        return _UNSEEN.sub(lambda found: ascii(found[0])[1:-1], value)
    return value


def _clip(text: str, most: int | None) -> str:
    return text if most is None or len(text) <= most else f"{text[:most]}…"


def _excerpt(text: str, query: str, most: int) -> list[tuple[str, bool]]:
    """The text around its first match, in pieces, each with whether it is a match."""
    places = Needle(query).places(text) if query else []
    start = _lead_in(text, places[0][0]) if places else 0
    stop = start + most
    pieces = [("…" if start else "", False)]
    for first, last in places:
        if first >= stop:
            break
        pieces += [(text[start:first], False), (text[first : min(last, stop)], True)]
        start = min(last, stop)
    return [*pieces, (_clip(text[start:], stop - start), False)]


def _lead_in(text: str, match: int) -> int:
    """Where to start, so that the match shows in the first lines: at a word, if there is one."""
    if match <= _BEFORE_A_MATCH:
        return 0
    earliest = match - _BEFORE_A_MATCH
    return text.find(" ", earliest, match) + 1 or earliest


def _other_parts(message: Message) -> list[tuple[str, str]]:
    """The kind of each part that is not text, and the text of reasoning. Media are named, never loaded."""
    parts = message.content if isinstance(message.content, list) else []
    return [
        (part["type"], str(part.get(part["type"]) or part.get("text") or "") if part["type"] in REASONING_PARTS else "")
        for part in parts
        if part["type"] not in TEXT_PARTS
    ]
