"""Column types and key forms that behave the same on SQLite and PostgreSQL."""

import hashlib
import json
import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from json.encoder import encode_basestring_ascii
from typing import Any

import numpy as np
from sqlalchemy import LargeBinary, Text
from sqlalchemy.engine import Dialect
from sqlalchemy.types import TypeDecorator, TypeEngine

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))
_DECODER = json.JSONDecoder()
_ESCAPED = re.compile("\uffff([01])")
_INT8_AS_TEXT = [str(byte - 256 if byte > 127 else byte) for byte in range(256)]


def micros(time: datetime) -> int:
    """Times are stored as whole microseconds since 1970, in UTC."""
    return (time - _EPOCH) // _MICROSECOND


def moment(micros: int) -> datetime:
    return _EPOCH + micros * _MICROSECOND


def has_expired(expires_at: int | None, now: int) -> bool:
    return expires_at is not None and expires_at <= now


def key_hash(*parts: str) -> str:
    """A key of fixed size for ids of any length. Distinct lists of parts give distinct keys."""
    listed = f"[{', '.join(map(encode_basestring_ascii, parts))}]"  # as `json.dumps` writes it, in a third of the time
    return hashlib.sha256(listed.encode()).hexdigest()[:32]


def to_json(value: Any) -> str:
    return "{}" if value == {} else _ENCODER.encode(value)


class AnyText(TypeDecorator[str]):
    """Text that may hold NUL, which PostgreSQL refuses. The non-character U+FFFF is the escape."""

    impl = Text
    cache_ok = True

    def load_dialect_impl(self, dialect: Dialect) -> TypeEngine[Any]:
        return Text(collation="C") if dialect.name == "postgresql" else Text()  # sorts as SQLite does

    def bind_processor(self, dialect: Dialect) -> Callable[[Any], Any]:
        return _escaped

    def result_processor(self, dialect: Dialect, coltype: Any) -> Callable[[Any], Any]:
        return _unescaped


def _escaped(value: str | None) -> str | None:
    return value and value.replace("\uffff", "\uffff1").replace("\0", "\uffff0")


def _unescaped(value: str | None) -> str | None:
    if value is None or "\uffff" not in value:
        return value
    return _ESCAPED.sub(lambda found: "\0" if found[1] == "0" else "\uffff", value)


class Json(TypeDecorator[Any]):
    """JSON as text: jsonb refuses NUL and reorders keys."""

    impl = Text
    cache_ok = True

    def bind_processor(self, dialect: Dialect) -> Callable[[Any], Any]:
        return to_json

    def result_processor(self, dialect: Dialect, coltype: Any) -> Callable[[Any], Any]:
        return _from_json


def _from_json(value: str | None) -> Any:
    if value is None:
        return None
    return {} if value == "{}" else _DECODER.raw_decode(value)[0]


class Int8Vector(TypeDecorator[bytes]):
    """One signed byte a dimension. PostgreSQL holds the same whole numbers in a pgvector column."""

    impl = LargeBinary
    cache_ok = True

    def load_dialect_impl(self, dialect: Dialect) -> TypeEngine[Any]:
        if dialect.name != "postgresql":
            return LargeBinary()
        from pgvector.sqlalchemy import VECTOR

        column_type: TypeEngine[Any] = VECTOR()
        return column_type

    def bind_processor(self, dialect: Dialect) -> Callable[[Any], Any] | None:
        if dialect.name != "postgresql":
            return None
        return lambda code: "[" + ",".join([_INT8_AS_TEXT[byte] for byte in code]) + "]"

    def result_processor(self, dialect: Dialect, coltype: Any) -> Callable[[Any], Any] | None:
        if dialect.name != "postgresql":
            return None
        return lambda sent: None if sent is None else np.frombuffer(sent, ">f4", offset=4).astype(np.int8).tobytes()
