"""Whole jobs, from files to results, as the window and the command line both run them.

The engines are imported inside the jobs, so that importing this package stays quick.
"""

from .examples import example_project
from .items import new_eye, new_sections, placed, registered

__all__ = ["example_project", "new_eye", "new_sections", "placed", "registered"]
