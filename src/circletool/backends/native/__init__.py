"""C kernels, built when circletool is installed. Python lowers primitives to instructions, and one call runs many."""
