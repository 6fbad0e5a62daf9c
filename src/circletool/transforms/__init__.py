"""Transforms from one model to another."""
