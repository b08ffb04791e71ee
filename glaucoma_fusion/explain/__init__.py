"""Grad-CAM, LIME, occlusion and activations, laid over the photograph."""
