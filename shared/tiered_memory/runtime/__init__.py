"""What every operation runs on: the open store, a user's scope, input checks. Private."""
