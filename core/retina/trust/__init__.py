"""Whether a registration can be trusted."""
