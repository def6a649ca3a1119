"""Widgets and tools that both tabs share."""
