"""The training-free matcher: a bank of planes to search, and a batched fit to refine them."""
