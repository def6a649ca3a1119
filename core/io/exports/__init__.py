"""Results out: tables, masks, alignments, figures and reports."""
