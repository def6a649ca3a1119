"""Other registration methods, to compare with."""
