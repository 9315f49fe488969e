"""An Estimator as a file, with what it was fitted on."""
