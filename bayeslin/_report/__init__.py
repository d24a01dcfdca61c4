"""Reports as HTML, Markdown and JSON. They show comparisons and compute no statistics."""
