"""Arguments and exit codes. Internal: the public API is `proftui.__all__`."""
