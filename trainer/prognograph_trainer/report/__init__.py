"""The page in each bundle that says how far to trust the model. It follows TRIPOD+AI."""
