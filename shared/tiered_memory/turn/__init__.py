"""One turn of a conversation: add, sync, and the context for the model. Private."""
