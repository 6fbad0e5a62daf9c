"""Making and changing models."""
