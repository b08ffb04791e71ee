"""From data to a run folder: settings, member × fold jobs, resuming."""
