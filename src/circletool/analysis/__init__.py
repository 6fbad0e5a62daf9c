"""Questions about a model: is it sound, will it run and fit, and why do its numbers differ."""
