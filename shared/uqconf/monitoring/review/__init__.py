"""The page on which a person labels answers, and the choice of those answers."""
