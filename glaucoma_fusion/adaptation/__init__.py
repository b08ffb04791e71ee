"""Fitting a finished run to a hospital's own labels."""
