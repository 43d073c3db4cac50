"""`proftui record`: runs a command with a hook that records its steps."""
