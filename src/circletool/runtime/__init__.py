"""Prepares a graph once, then runs it."""
