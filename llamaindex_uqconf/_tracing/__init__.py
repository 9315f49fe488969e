"""Putting a confidence in a trace."""
