"""The operators of TOSA 1.0, one family to a module."""
