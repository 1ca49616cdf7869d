"""The Open Inference Protocol. Its names clash with those of any other copy in the same process."""
