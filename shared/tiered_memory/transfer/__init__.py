"""Export, restore and the importers. Private."""
