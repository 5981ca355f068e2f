"""The long-term tier: memories, their history and how they are learned. Private."""
