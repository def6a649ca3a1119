"""The canvas, and what it draws with."""
