"""A grid of settings, trained with repeats and compared in pairs."""
