"""The nonrigid fit: an affine map, a fuzzy warp and eye motion."""
