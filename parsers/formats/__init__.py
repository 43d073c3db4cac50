"""One module per profiler. Internal: the public API is `proftui.__all__`."""
