"""Looking through one user's memory as it is stored: counts, pages, text search and lookups."""
