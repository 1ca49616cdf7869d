"""Statistics on arrays, which know nothing of cohorts or models."""
