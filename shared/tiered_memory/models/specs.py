"""What the three kinds of model share: how a setting names one, and how much text one is given."""

import hashlib
import inspect

from tiered_memory.errors import InvalidInput

# A token is at least a byte, so this fits OpenAI's 8,192 tokens in any language.
_MAX_TEXT_BYTES = 8000
_MAX_NAME = 200


def is_off(spec: object) -> bool:
    return spec is None or (isinstance(spec, str) and spec.strip().lower() == "none")


def split(spec: str) -> tuple[str, str]:
    """The provider and the model of "provider:model". A model's name may hold colons itself."""
    provider, _, model = spec.strip().partition(":")
    return provider, model.strip()


def unusable(argument: str, spec: object, forms: str) -> InvalidInput:
    # A string is not quoted: people paste keys into the wrong setting.
    if isinstance(spec, type):
        given = f"the class {spec.__name__}, not an object of it"
    else:
        given = "a string of no known form" if isinstance(spec, str) else f"an unsuitable {type(spec).__name__}"
    return InvalidInput(f"{argument} is {given}. Pass {forms}.")


def refuse_async(argument: str, function: object) -> None:
    if inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__):
        raise InvalidInput(f"{argument} is async, but models are called on threads. Pass a plain function.")


def cut(text: str) -> str:
    """The start of a text, short enough for any embedder, and valid Unicode."""
    return text[:_MAX_TEXT_BYTES].encode(errors="replace")[:_MAX_TEXT_BYTES].decode(errors="ignore")


def safe_name(name: str) -> str:
    """A name that can be stored and shown. An address may hold a password, so only its digest is kept."""
    if len(name) <= _MAX_NAME and "://" not in name and name.isprintable():
        return name
    start = "".join(c for c in name.partition("://")[0][: _MAX_NAME - 20] if c.isprintable())
    return f"{start}#{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:16]}"


def describe(model: object) -> str:
    """A framework object's class, model and configured dimensions."""
    model = getattr(model, "underlying_embeddings", model)  # LangChain's cache wrapper
    names = _settings(model, str, "model", "model_name", "model_id", "repo_id", "model_path", "deployment")
    sizes = _settings(model, int, "dimensions", "dimension", "output_dimensionality", "embed_dim", "size")
    kind = getattr(model, "__name__", None) or type(model).__name__
    return safe_name(":".join([kind, *names]) + "".join(f"@{size}" for size in sizes))


def _settings(model: object, kind: type, *attributes: str) -> list[str]:
    values = (getattr(model, attribute, None) for attribute in attributes)
    return list(dict.fromkeys(str(value) for value in values if isinstance(value, kind) and value))
