"""Adding eyes."""
