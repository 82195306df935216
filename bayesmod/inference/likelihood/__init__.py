"""Maximum likelihood, from the same PyMC model that is sampled."""
