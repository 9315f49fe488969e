"""Fit the weights that ship with uqconf. See `rebuild.py`."""
