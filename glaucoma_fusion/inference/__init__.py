"""Applying a run to new photographs, and exporting its members."""
