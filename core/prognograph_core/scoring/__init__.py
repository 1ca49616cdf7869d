"""From a bundle and some patients to predictions."""
