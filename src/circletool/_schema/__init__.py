"""Output of scripts/generate_bindings.py; the sources are in circle_schema/."""
