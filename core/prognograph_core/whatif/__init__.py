"""Questions for a bundle's causal Bayesian network. Start from `stored.StoredNetwork`."""
