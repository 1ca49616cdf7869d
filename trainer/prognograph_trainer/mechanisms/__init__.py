"""Fit and export how each column follows from its parents."""
