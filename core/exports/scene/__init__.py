"""The study in 3D: its parts, a renderer that needs no OpenGL, and files for other viewers."""
