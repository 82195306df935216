"""Judge fits: checks, criteria, cross-validation and comparisons."""
