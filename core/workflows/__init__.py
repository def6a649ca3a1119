"""Whole jobs on projects, shared by the command line, the window and the Python API."""
