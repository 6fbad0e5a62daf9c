"""The operators of circle and tflite, one family to a module."""
