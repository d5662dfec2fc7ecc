"""Results as people read them: terminal summaries, plots and HTML pages."""
