"""Training of the locator and the segmenters. Only this sub-package of `anatomy` imports Keras."""
