"""Copies, patients and shortcuts: what would make a score untrustworthy."""
