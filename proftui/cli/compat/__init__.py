"""The commands and flags of the scripts that proftui replaces; docs/migrating.md lists them."""
