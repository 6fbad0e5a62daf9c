"""The operators of TFLite Micro's Signal library. Their integers are plain: none of them reads a scale."""
