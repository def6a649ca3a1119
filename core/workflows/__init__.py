"""Whole jobs, from files to results, as the window and the command line both run them.

The engines are imported inside the jobs, so that importing this package stays quick.
"""
