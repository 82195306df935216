"""Reading and checking tables, and fetching public data."""
