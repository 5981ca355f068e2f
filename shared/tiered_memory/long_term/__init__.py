"""The long-term tier: memories and their history. Private."""
