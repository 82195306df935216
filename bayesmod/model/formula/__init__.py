"""Formulas as R writes them: their syntax, design matrices, links and default priors."""
