"""From messages to memories. Private."""
