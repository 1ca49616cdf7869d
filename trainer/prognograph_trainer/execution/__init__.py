"""Work cut into units, and the places where units run: cores, GPUs and Ray."""
