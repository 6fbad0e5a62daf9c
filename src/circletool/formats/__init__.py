"""Readers and writers of model files and tensor files."""
