"""The `tiered-memory` command."""

from tiered_memory.cli.app import main

__all__ = ["main"]
