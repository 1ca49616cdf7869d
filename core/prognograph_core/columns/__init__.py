"""What cells and columns mean, the same in a file, a DataFrame and a request."""
