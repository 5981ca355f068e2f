"""Claiming, retrying and scheduling background jobs, whatever they do. Private."""
