"""Probabilities in, probabilities out. No Keras."""
