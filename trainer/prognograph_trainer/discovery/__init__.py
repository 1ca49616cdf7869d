"""Learning and publishing graph structure."""
