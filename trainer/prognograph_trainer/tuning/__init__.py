"""Cross-validation of every κ and baseline, and the fit of the model to publish."""
