"""Commands that work on many items in an output folder, and resume there."""
