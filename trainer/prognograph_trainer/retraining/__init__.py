"""Retraining on all cohorts so far, which promotes a new version only if it is no worse."""
