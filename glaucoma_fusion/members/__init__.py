"""The voters of an ensemble: fit on some rows, give probabilities."""
