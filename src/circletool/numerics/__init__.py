"""Fixed-point arithmetic, and the table of how the runtimes differ."""
