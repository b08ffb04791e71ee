"""Scoring a run on labelled photographs."""
