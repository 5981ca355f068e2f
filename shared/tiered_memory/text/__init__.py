"""Pure functions on text that know no language. Private."""
