"""A local web page for seeing and mending what is remembered."""

from tiered_memory.inspector.server import serve

__all__ = ["serve"]
