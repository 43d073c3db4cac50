"""The ranks of a distributed job. Internal: the public API is `proftui.__all__`."""
