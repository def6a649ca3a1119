"""The values that readers and engines share."""
