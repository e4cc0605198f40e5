"""One interactive HTML file about a study."""
