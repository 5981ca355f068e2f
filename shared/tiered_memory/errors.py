"""Errors. Each names its cause and its cure, and none quotes a secret or a user's words."""

from importlib.util import find_spec

__all__ = ["InvalidInput", "NotFound", "StorageUnavailable", "TieredMemoryError"]


class TieredMemoryError(Exception):
    """The base of every error that this library raises."""


class InvalidInput(TieredMemoryError, ValueError):
    """An argument, setting or file cannot be used. Nothing of the call was written."""


class NotFound(TieredMemoryError, LookupError):
    """This user has nothing with that id."""


class StorageUnavailable(TieredMemoryError):
    """The database cannot be reached, read or written."""


class ModelError(TieredMemoryError):
    """A model failed. Callers degrade instead of raising it; its message is safe to log and to store."""


def missing_extra(feature: str, extra: str) -> InvalidInput:
    return InvalidInput(
        f"{feature} needs the '{extra}' extra, which is not installed. "
        f"In a checkout of Tiered Memory, run: pip install '.[{extra}]'"
    )


def require(*modules: str, feature: str, extra: str) -> None:
    """Fail now if an extra is missing, without importing it."""
    if not all(map(find_spec, modules)):
        raise missing_extra(feature, extra)
