"""Why a trace is slow. Internal: the public API is `proftui.__all__`."""
