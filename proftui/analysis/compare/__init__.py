"""Before against after. Internal: the public API is `proftui.__all__`."""
