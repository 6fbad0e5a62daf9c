"""Rules that say which dimensions of a result are static when an operand has dynamic ones."""
