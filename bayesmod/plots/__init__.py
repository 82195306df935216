"""Figures, from arrays. They are plain matplotlib Figures, and need no display."""
