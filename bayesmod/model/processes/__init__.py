"""Processes: from parameters and columns to named outputs. One file to a kind."""
