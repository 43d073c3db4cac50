"""The views of one trace. Internal: the public API is `proftui.__all__`."""
