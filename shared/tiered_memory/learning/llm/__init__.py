"""Learning with an LLM. Private."""
