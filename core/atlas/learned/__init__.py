"""The trained base models of the atlas stack, and their training."""
