"""The figures and the report of one eye over its visits."""
