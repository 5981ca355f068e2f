"""`demo`: a shop assistant's customer returns days later."""

from tiered_memory.cli.demo.command import demo

__all__ = ["demo"]
