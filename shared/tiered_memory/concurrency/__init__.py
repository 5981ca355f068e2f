"""Threads, time limits, forks and async twins, for any part that needs them. Private."""
