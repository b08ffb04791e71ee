"""Everything that is checked and decided before any member trains."""
