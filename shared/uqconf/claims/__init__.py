"""Read an answer as claims, and measure each against a context or a sample.

The shipped weights were fitted on these rules, and stored profiles rest on both: a change that
alters a score needs a new version of the signals in `uqconf.signals.claims`.
"""
