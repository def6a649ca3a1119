"""Lesions: drawing their outlines, following them over visits, and comparing graders."""
