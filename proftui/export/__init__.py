"""Tables to text and files. Internal: the public API is `proftui.__all__`."""
