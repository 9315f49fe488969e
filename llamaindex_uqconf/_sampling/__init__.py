"""Calling the model again."""
