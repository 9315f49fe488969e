"""Version 1 of the lexical rules. It is frozen: stored profiles rest on every value in it.

`tests/golden` fails if a rule or a language file here changes a score.
"""
