"""Rewrites a circle or tflite model into a smaller one that gives the same results."""
