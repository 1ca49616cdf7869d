"""Training's own search, which sees curves and interactions in columns of any type."""
