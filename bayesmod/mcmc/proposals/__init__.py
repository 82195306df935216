"""Ways to propose the next point, one to a file."""
