"""Architectures in Keras, their weights, and their translation to ONNX."""
