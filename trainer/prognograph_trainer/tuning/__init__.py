"""Cross-validation cut into units of work, and the places where units run."""
