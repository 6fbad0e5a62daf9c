"""The text recipes from which ONE's tflchef and circlechef make test models."""

from circletool.formats.recipe.reader import from_recipe
from circletool.formats.recipe.writer import to_recipe

__all__ = ["from_recipe", "to_recipe"]
