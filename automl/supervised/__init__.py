"""Classification and regression: nested cross-validation, its report, and the champion gate."""
