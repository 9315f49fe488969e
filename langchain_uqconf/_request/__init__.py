"""One request: its options, and what the model saw."""
