"""From data to a run folder: planning, then execution."""
