"""Results as tables, figures, files and a page."""
