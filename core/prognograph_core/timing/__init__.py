"""When a column takes its value, as far as its name and values tell."""
