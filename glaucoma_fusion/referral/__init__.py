"""`gfuse triage`: from photographs to a list of patients, the most urgent first."""
