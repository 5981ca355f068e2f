"""Checks of what callers pass. They run before anything is written. Private."""
