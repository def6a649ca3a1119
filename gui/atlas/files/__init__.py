"""Opening atlases, sections, alignments and points."""
