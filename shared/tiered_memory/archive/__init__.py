"""The archive: every message and memory, in searchable chunks. Private."""
