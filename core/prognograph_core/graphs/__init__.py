"""Causal graphs: their queries, pictures and files."""
