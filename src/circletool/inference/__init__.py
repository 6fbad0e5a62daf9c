"""Shapes, types, constant folding and findings, for the builder, the verifier and the interpreter alike."""
