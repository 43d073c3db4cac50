"""Loads a path into a Trace, from the cache if it is there."""

from dataclasses import replace

from proftui.errors import InputError
from proftui.parsers.io import resources
from proftui.parsers.io.context import LoadContext
from proftui.parsers.io.source import Progress, Source
from proftui.parsers.model import Trace
from proftui.parsers.passes.loading import Loading
from proftui.parsers.passes.pipeline import apply_options, assemble
from proftui.parsers.probe import Probe
from proftui.parsers.registry import format_named, format_of

_WORTH_CACHING = 20 << 20
_COMPRESSION = 10  # a cautious guess at how much traces shrink


def load_trace(
    path: str | int | Source,
    *,
    jobs: int | None = None,
    use_cache: bool = True,
    progress: Progress | None = None,
    runs: str | None = None,
    capture: str | None = None,
) -> Trace:
    """Read a file or an open descriptor. `runs` and `capture` are the options of those names."""
    source = path if isinstance(path, Source) else Source.open(path, progress)
    probe = Probe(LoadContext(source, jobs or resources.default_jobs(), progress))
    if not use_cache or source.path is None or not _is_worth_caching(probe):
        trace = _parse(probe)
    else:
        from proftui.parsers import cache  # a small trace need not pay for its imports

        if (cached := cache.fetch(source)) is None:
            cache.store(cached := _parse(probe))
        trace = cached
    format = format_named(trace.metadata.format)
    trace = replace(trace, read_args=format.read_args, read_memory=format.read_memory)
    captured = load_trace(capture, jobs=jobs, use_cache=use_cache) if capture else None
    return apply_options(trace, Loading(probe.context, runs, captured))


def with_runs(trace: Trace, choice: str) -> Trace:
    """Take other ranges as the runs of a trace that is already loaded."""
    return apply_options(trace, Loading(LoadContext(trace.source), runs=choice))


def _is_worth_caching(probe: Probe) -> bool:
    source = probe.context.source
    is_big = source.size * (_COMPRESSION if source.codec else 1) >= _WORTH_CACHING
    return is_big or format_named(recognise(probe)).is_slow


def _parse(probe: Probe) -> Trace:
    context, source = probe.context, probe.context.source
    try:
        name = recognise(probe)
        raw = format_named(name).parse(probe)
        raw.metadata = replace(raw.metadata, format=name)
        if source.has_changed():
            context.warnings.cut_short(
                "the file is still growing: only what it held at first was read; open it again later"
            )
        return assemble(raw, Loading(context))
    except MemoryError:
        raise context.error(f"out of memory; {resources.MEMORY_REMEDY}") from None


def recognise(probe: Probe) -> str:
    """Return the name of the file's format, or raise an error that says why it has none."""
    if not (found := format_of(probe)):
        raise _why_unknown(probe)
    return found


def _why_unknown(probe: Probe) -> InputError:
    context, text = probe.context, probe.head.removeprefix(b"\xef\xbb\xbf").strip()
    if not text and context.source.codec:
        return context.error(f"the {context.source.codec.name} stream is empty, blank or damaged; copy the file again")
    if not text:
        return context.error(
            "the file is empty; profilers write at the end, so let the job finish or call end_profiling()"
        )
    if probe.layout and not probe.sample:
        return context.error("the list of events is empty or cut short; check that the profiler ran and finished")
    if text.startswith(b"version https://git-lfs"):
        return context.error("this is a Git LFS pointer, not the trace; run `git lfs pull`")
    return context.error("not a trace that proftui knows, or cut short before its events; see `proftui --help`")
