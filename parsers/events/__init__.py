"""Chrome-trace JSON to frames of events. Internal: the public API is `proftui.__all__`."""
