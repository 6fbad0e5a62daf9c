"""Bytes and text to the IR and back."""
