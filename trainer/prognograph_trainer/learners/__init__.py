"""Every kind of model that is fitted: the joint model's presets, and the baselines."""
