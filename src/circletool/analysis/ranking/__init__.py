"""Ranks the layers of a quantized model by the error that they add to the float model."""
