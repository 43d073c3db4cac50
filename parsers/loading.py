"""A path to a Trace."""

from dataclasses import dataclass

from proftui.errors import InputError
from proftui.parsers import machine
from proftui.parsers.assembly import assemble
from proftui.parsers.probe import Probe
from proftui.parsers.reading import Reading
from proftui.parsers.registry import Format, format_of
from proftui.parsers.source import Progress, Source
from proftui.parsers.trace import Trace

_WORTH_CACHING = 20 << 20
_COMPRESSION = 10  # a cautious guess at how much traces shrink


@dataclass(frozen=True)
class LoadOptions:
    jobs: int | None = None
    cache: bool = True


def load_trace(path: str | int, options: LoadOptions, progress: Progress | None = None) -> Trace:
    source = Source.open(path, progress)
    size = source.size * (_COMPRESSION if source.codec else 1)
    if not options.cache or source.path is None or size < _WORTH_CACHING:
        return _parse(source, options, progress)
    from proftui.parsers import cache  # a small trace need not pay for its imports

    if (trace := cache.fetch(source)) is None:
        trace = _parse(source, options, progress)
        cache.store(trace)
    return trace


def _parse(source: Source, options: LoadOptions, progress: Progress | None) -> Trace:
    reading = Reading(source, options.jobs or machine.default_jobs(), progress)
    probe = Probe(reading)
    try:
        draft = recognise(probe).parse(probe)
        if source.has_changed():
            reading.notices.say("the file is still growing: only what it held at first was read; open it again later")
        return assemble(draft, reading)
    except MemoryError:
        raise reading.refusal("out of memory; raise the limit, use a bigger machine, or record fewer steps") from None


def recognise(probe: Probe) -> Format:
    if not (found := format_of(probe)):
        raise _why_unknown(probe)
    return found


def _why_unknown(probe: Probe) -> InputError:
    reading, text = probe.reading, probe.head.removeprefix(b"\xef\xbb\xbf").strip()
    if not text and reading.source.codec:
        return reading.refusal(f"the {reading.source.codec.name} stream is empty or damaged; copy the file again")
    if not text:
        return reading.refusal(
            "the file is empty; profilers write at the end, so let the job finish or call end_profiling()"
        )
    if probe.layout and not probe.sample:
        return reading.refusal("the list of events is empty or cut short; check that the profiler ran and finished")
    if text.startswith(b"version https://git-lfs"):
        return reading.refusal("this is a Git LFS pointer, not the trace; run `git lfs pull`")
    return reading.refusal("not a trace that proftui knows, or cut short before its events; see `proftui --help`")
