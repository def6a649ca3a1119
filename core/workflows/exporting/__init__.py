"""Running an export."""
