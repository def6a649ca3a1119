"""The side pages, and the comparison of both eyes."""
