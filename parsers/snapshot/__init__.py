"""PyTorch's memory snapshots. They have no timed events, and so a small model of their own."""
