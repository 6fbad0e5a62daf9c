"""Convolutions, matrix products and pools, which circle and TOSA share. Integer sums go through BLAS too."""
