"""Files to a Trace. Internal: the public API is `proftui.__all__`."""
