"""Results out: tables, figures and other programs' files."""
