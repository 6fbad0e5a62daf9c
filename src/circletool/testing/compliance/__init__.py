"""TOSA's precision requirements: a float result must lie within a bound of the result in float64."""
