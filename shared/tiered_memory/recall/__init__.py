"""The recall pipeline, one file a step. Private."""
