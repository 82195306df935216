"""Read a fit, whether it was sampled or found by maximum likelihood."""
