"""The section and the atlas's cut."""
