"""The fovea, the optic disc and the side of an eye. Start at `finding.py` and `evidence.py`."""
