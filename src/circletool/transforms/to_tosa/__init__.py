"""Converts circle and tflite models to TOSA 1.0 graphs that give TFLite Micro's integer results, bit for bit."""
