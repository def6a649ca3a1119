"""Reading, caching and installing atlases."""
