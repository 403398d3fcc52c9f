"""From pixels to lines, peaks and line evidence."""
