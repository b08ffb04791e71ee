"""Running member × fold jobs, and keeping their results."""
