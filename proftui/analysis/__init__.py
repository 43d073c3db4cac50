"""A trace and a query to tables. Internal: the public API is `proftui.__all__`."""
