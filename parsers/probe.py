"""What a format looks at to recognise a file, and reads through to parse it."""

from dataclasses import dataclass
from functools import cached_property

from proftui.parsers.events.layout import Layout
from proftui.parsers.events.reader import read_events
from proftui.parsers.events.table import Event, Events, Fields
from proftui.parsers.reading import Reading


@dataclass
class Probe:
    reading: Reading

    @property
    def head(self) -> bytes:
        """The first megabyte, decompressed and in UTF-8."""
        return self.reading.source.head

    @cached_property
    def layout(self) -> Layout | None:
        return Layout.of(self.reading.source)

    @property
    def sample(self) -> list[Event]:
        """The first objects of a JSON list of events. Their values may be of any type."""
        return self.layout.sample if self.layout else []

    def events(self, fields: Fields) -> Events:
        assert self.layout is not None, "only a file with a sample has events"
        return read_events(self.reading, self.layout, fields)
