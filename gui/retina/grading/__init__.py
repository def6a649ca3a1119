"""Outlining lesions, and comparing graders."""
