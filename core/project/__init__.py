"""The immutable project, its edits and its file."""
