"""The pages that say how far to trust a model. They follow TRIPOD+AI."""
