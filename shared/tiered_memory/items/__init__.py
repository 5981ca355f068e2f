"""A store's items: JSON documents that are kept exactly as put, and recalled for the user who owns them."""
