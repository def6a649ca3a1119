"""The frame of a tab, and the panels that both tabs share."""
