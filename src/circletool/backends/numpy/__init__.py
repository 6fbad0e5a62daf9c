"""NumPy kernels for every primitive; they are the arbiter of other back ends. Integer products go through BLAS too."""
