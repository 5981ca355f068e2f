"""Tiered Memory: short-term, long-term and archive memory for LLM applications."""
