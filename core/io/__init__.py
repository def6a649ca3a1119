"""Readers and writers. Other tools' conventions are converted here, once."""
