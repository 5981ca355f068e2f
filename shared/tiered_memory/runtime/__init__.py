"""What every call runs on: the open store and a user's scope. Private."""
