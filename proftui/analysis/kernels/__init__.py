"""What a kernel's name says. Internal: the public API is `proftui.__all__`."""
