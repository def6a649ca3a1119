"""The en face image, the B-scan and the photograph."""
