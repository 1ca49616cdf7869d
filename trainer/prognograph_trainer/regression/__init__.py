"""Bayesian regression that finds its own curves and interactions, for mechanisms and for effects."""
