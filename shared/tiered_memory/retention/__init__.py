"""What ends a memory: forgetting, expiry, fading and contradictions. Private."""
