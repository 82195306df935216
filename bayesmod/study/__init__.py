"""Study files: a model and its data in TOML."""
