"""What is in a device's memory at each moment, and why: the same for a snapshot and for a trace."""
