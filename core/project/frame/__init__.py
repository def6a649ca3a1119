"""One frame for all of an eye's images: their links, and the fovea and scale that they share."""
