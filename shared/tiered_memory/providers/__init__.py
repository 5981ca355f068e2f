"""What chat providers demand of a request, as functions from messages to messages."""
