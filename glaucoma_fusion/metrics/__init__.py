"""Labels and probabilities in, numbers out. No Keras."""
