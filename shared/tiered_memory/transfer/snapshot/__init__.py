"""The export file: everything of one user, to be restored anywhere."""
