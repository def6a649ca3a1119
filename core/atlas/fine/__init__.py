"""The fine warp, which lays a placed section on the atlas's anatomy. Start at `warp.py`."""
