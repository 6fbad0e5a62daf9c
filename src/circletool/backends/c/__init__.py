"""The C back end: each primitive becomes calls of the kernels in `kernels/`, with their packed constants."""
