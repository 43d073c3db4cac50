"""Tables in text: CSV, or aligned columns. Internal: the public API is `proftui.__all__`."""
