"""TFLite Micro's tensor arena: how large it must be, and a plan that makes it smaller."""
