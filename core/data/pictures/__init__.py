"""Pictures whose pixels are read on demand."""
