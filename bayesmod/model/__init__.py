"""What a model is, and how it becomes a PyMC model."""
