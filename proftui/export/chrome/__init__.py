"""The selected events as a Chrome trace. `parsers/formats/exported.py` reads it again."""
