"""The Textual app. Internal: the public API is `proftui.__all__`."""
