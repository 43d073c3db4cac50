"""PyTorch's profilers, and the ranges that it writes for other ones."""
