"""Finding roughly where a scan lies on a photograph."""
