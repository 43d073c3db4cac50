"""`make bench`, or `make bench ONLY="loading app"`: measures each target, and checks the totals."""

import compileall
import json
import math
import os
import platform
import sys
from collections import Counter
from statistics import median

import polars

from benchmarks import inputs, keystrokes
from benchmarks.inputs import PEER_PYTHON, ROOT
from benchmarks.timing import PROFTUI, once, side_by_side
from proftui.parsers.names import COLLECTIVE_RECORD

ROUNDS, MORE_ROUNDS = 3, 5
CLOSE_ROUNDS = 31  # with fewer, the noise of a shared machine is as large as the 5% to be told
LAST_RELEASE = "b974c94"
missed = []


def ours(trace, view="type", *more):
    return PROFTUI, trace, "--view", view, "--no-cache", *more


def peer(name, trace, python=sys.executable):
    return python, ROOT / "benchmarks" / "peers.py", name, trace


def rows_of(trace, view):
    return json.loads(once(*ours(trace, view, "--format", "json")).output)


def report(work, figures, ratio, *, at_most=None, unit="x"):
    target = f"at most {at_most}{unit}" if at_most else ""
    holds = at_most is None or ratio <= at_most
    if not holds:
        missed.append(work)
    result = f"{ratio:.{2 if ratio < 10 else 1 if unit == 'x' else 0}f}{unit}"
    print(f"| {work} | {figures} | {result} | {target}{'' if holds else ', **missed**'} |", flush=True)


def require_same(work, left, right):
    names = left.keys() | right.keys()
    if differing := [n for n in names if not math.isclose(left.get(n, 0), right.get(n, 0), rel_tol=1e-9, abs_tol=0.01)]:
        sys.exit(f"{work}: the totals differ for {differing[:5]}")


def as_written(name):
    """Take off the name of the collective that proftui adds to its record."""
    return COLLECTIVE_RECORD if name.startswith(COLLECTIVE_RECORD) else name


def require_totals_of(trace, their_output):
    """By name; and the linked device time of the timed view against the kernels' own."""
    totals, theirs = Counter(), Counter()
    for row in rows_of(trace, "thread"):
        totals[as_written(row["name"])] += row["dur"]
    for name, time in json.loads(their_output).items():
        theirs["ProfilerStep*" if name.startswith("ProfilerStep#") else name] += time
    require_same(trace, totals, theirs)
    types = rows_of(trace, "type")
    on_host = {as_written(row["op_type"]) for row in types}
    of_kernels = sum(time for name, time in theirs.items() if name not in on_host)
    require_same(trace, {"device": sum(row["device_us"] or 0 for row in types)}, {"device": of_kernels})


def megabytes(trace):
    return f"{trace.stat().st_size / 1e6:,.0f} MB"


def loading():
    """Our lead over other programs depends on the processor, so it is reported and held to no target."""
    for work, trace in (
        ("Kineto, BERT grown", inputs.grown("bert", 300)),
        ("Kineto, ResNet grown", inputs.grown("resnet", 300)),
        ("Kineto, recorded", inputs.recorded("torch")),
    ):
        commands = [ours(trace), *(peer(name, trace) for name in ("json_load", "collector_off", "plain_read"))]
        us, them, tuned, limit = side_by_side(commands, MORE_ROUNDS)
        require_totals_of(trace, them.output)
        figures = f"{us.seconds:.2f} s; `json.load` {them.seconds:.2f} s, collector off {tuned.seconds:.2f} s"
        report(
            f"{work}, {megabytes(trace)}",
            f"{figures}, plain read {limit.seconds:.2f} s",
            them.seconds / us.seconds,
        )
    trace = inputs.grown("ddp", 300)
    us, them = side_by_side([ours(trace), peer("with_msgspec", trace, PEER_PYTHON)], MORE_ROUNDS)
    require_totals_of(trace, them.output)
    figures = f"{us.seconds:.2f} s, {us.peak_mb:.0f} MB; msgspec {them.seconds:.2f} s, {them.peak_mb:.0f} MB"
    report(f"Kineto, short events, {megabytes(trace)}", figures, them.seconds / us.seconds)
    trace = inputs.recorded("ort")
    perfstats = PEER_PYTHON, next(PEER_PYTHON.parents[1].glob("lib/*/*/onnxconverter_common/perfstats.py")), "-t", trace
    us, them, limit = side_by_side([ours(trace), perfstats, peer("plain_read", trace)], MORE_ROUNDS)
    theirs = {words[0]: int(words[1]) for words in map(str.split, them.output.splitlines()[2:])}
    require_same(trace, {row["op_type"]: row["total_us"] for row in rows_of(trace, "type")}, theirs)
    figures = f"{us.seconds:.2f} s; perfstats {them.seconds:.2f} s, plain read {limit.seconds:.2f} s"
    report(f"ONNX Runtime, recorded, {megabytes(trace)}", figures, them.seconds / us.seconds)


def xplane():
    trace = inputs.grown_xplane(1_000_000)
    commands = [ours(trace), peer("protobuf_loop", trace), peer("durations_only", trace)]
    us, them, bare = side_by_side(commands, MORE_ROUNDS)
    require_same(trace, {row["name"]: row["total_us"] for row in rows_of(trace, "kernel")}, json.loads(them.output))
    figures = f"{us.seconds:.2f} s; a `protobuf` loop {them.seconds:.2f} s, without stats {bare.seconds:.2f} s"
    report(f"XPlane, a million events, {megabytes(trace)}", figures, them.seconds / us.seconds)


def against_the_plain_file(name, trace, variants):
    plain, *others = side_by_side([ours(trace), *(ours(make(trace)) for make, _, _ in variants)], MORE_ROUNDS)
    for (_, how, target), other in zip(variants, others, strict=True):
        if other.output != plain.output:
            sys.exit(f"{name} {how}: the table differs from the plain file's")
        report(
            f"{name} {how}",
            f"{other.seconds:.2f} s; plain {plain.seconds:.2f} s",
            other.seconds / plain.seconds,
            at_most=target,
        )


def layouts():
    forms = [(inputs.gzipped, "as gzip", 1.4), (inputs.one_line, "on one line", 1.4)]
    faults = [
        (inputs.one_bad_event, "with one bad event", 1.2),
        (inputs.windows_paths, "with a fault in every frame", 3),
    ]
    against_the_plain_file("BERT", inputs.grown("bert", 300), forms + faults)
    against_the_plain_file("ResNet", inputs.grown("resnet", 300), forms)
    against_the_plain_file("Recorded Kineto", inputs.recorded("torch"), forms)
    against_the_plain_file("ONNX Runtime", inputs.recorded("ort"), forms)


def scale():
    small, big = inputs.grown("bert", 300), inputs.grown("bert", 3000)
    little, large = side_by_side([ours(small), ours(big)], ROUNDS)
    report(
        "3 GB, time",
        f"{large.seconds:.2f} s; 300 MB {little.seconds:.2f} s",
        large.seconds / little.seconds,
        at_most=11,
    )
    report(
        "3 GB, peak memory",
        f"{large.peak_mb:,.0f} MB; the file is {megabytes(big)}",
        large.peak_mb * 1e6 / big.stat().st_size,
        at_most=0.5,
    )
    short = once(*ours(trace := inputs.grown("ddp", 3000)))
    figures = f"{short.peak_mb:,.0f} MB in {short.seconds:.1f} s; the file is {megabytes(trace)}"
    report("3 GB of short events, peak memory", figures, short.peak_mb * 1e6 / trace.stat().st_size, at_most=0.45)
    tenth, whole = inputs.dispatches(100_000), inputs.dispatches(1_000_000)
    little, large, them = side_by_side([ours(tenth, "kernel"), ours(whole, "kernel"), peer("csv_loop", whole)], ROUNDS)
    require_same(whole, {row["name"]: row["total_us"] for row in rows_of(whole, "kernel")}, json.loads(them.output))
    figures = f"{large.seconds:.2f} s; a tenth of them {little.seconds:.2f} s; a `csv` loop {them.seconds:.2f} s"
    report("A million rocprof dispatches", figures, large.seconds / little.seconds, at_most=11)


def release():
    """Both run as `python -m proftui`, each from its own source."""
    launch = "import runpy, sys; sys.path.insert(0, sys.argv.pop(1)); runpy.run_module('proftui', run_name='__main__')"
    for work, trace in (
        ("BERT", inputs.grown("bert", 300)),
        ("recorded Kineto", inputs.recorded("torch")),
        ("short events", inputs.grown("ddp", 300)),
        ("ONNX Runtime", inputs.recorded("ort")),
        ("XPlane", inputs.grown_xplane(1_000_000)),
        ("a small trace", ROOT / "tests" / "samples" / "torch213-cnn-cpu.json.gz"),
    ):
        sources = ROOT, inputs.release(LAST_RELEASE)
        commands = [(sys.executable, "-c", launch, each, *ours(trace)[1:]) for each in sources]
        now, then = side_by_side(commands, CLOSE_ROUNDS)
        figures = f"{now.seconds:.2f} s; it took {then.seconds:.2f} s"
        report(f"Against the last release: {work}", figures, now.seconds / then.seconds, at_most=1.05)


def cliffs():
    few, many = inputs.products(600_000, 7), inputs.products(600_000, 600_000)
    for view in ("type", "node"):
        usual, varied = side_by_side([ours(trace, view, "--limit", 20) for trace in (few, many)], MORE_ROUNDS)
        figures = f"{varied.seconds:.2f} s; with seven shapes {usual.seconds:.2f} s"
        report(f"600,000 shapes that never repeat: `{view}`", figures, varied.seconds / usual.seconds, at_most=2.5)

    trace = inputs.distinct_names(300_000)
    commands = [ours(trace, view, "--limit", 20) for view in ("type", "group", "tree")]
    types, *others, them = side_by_side([*commands, peer("json_load", trace)], MORE_ROUNDS)
    require_totals_of(trace, them.output)
    figures = f"{types.seconds:.2f} s, {types.peak_mb:.0f} MB; `json.load` {them.seconds:.2f} s"
    report(f"300,000 distinct names in {megabytes(trace)}: `type`", figures, types.seconds / them.seconds, at_most=1.5)
    for view, other in zip(("group", "tree"), others, strict=True):
        figures = f"{other.seconds:.2f} s; `type` {types.seconds:.2f} s"
        report(f"300,000 distinct names: `{view}`", figures, other.seconds / types.seconds, at_most=1.5)

    half, whole = (once(*ours(inputs.deep_stack(depth), "tree")) for depth in (2450, 4900))
    report("A stack 4,900 deep: `tree`", f"{whole.seconds:.2f} s", whole.peak_mb, at_most=400, unit=" MB")
    report("The same, against half the depth", f"{half.peak_mb:.0f} MB", whole.peak_mb / half.peak_mb, at_most=2)


def snapshot():
    path = inputs.snapshot(1_000_000)
    us, them, tuned = side_by_side(
        [ours(path, "summary"), peer("pickle_load", path), peer("pickle_tuned", path)], ROUNDS
    )
    figures = f"{us.seconds:.2f} s; `pickle.load` {them.seconds:.2f} s, collector off {tuned.seconds:.2f} s"
    report(f"A snapshot of a million entries, {megabytes(path)}", figures, us.seconds / them.seconds, at_most=2)


def ranks():
    few, many = side_by_side([ours(inputs.job(8), "rank"), ours(inputs.job(64), "rank")], ROUNDS)
    report(
        "64 ranks of 12 MB, time",
        f"{many.seconds:.2f} s; 8 ranks {few.seconds:.2f} s",
        many.seconds / few.seconds,
        at_most=9,
    )
    report(
        "64 ranks, peak memory",
        f"{many.peak_mb:.0f} MB; 8 ranks {few.peak_mb:.0f} MB",
        many.peak_mb / few.peak_mb,
        at_most=1.5,
    )


def starting():
    again = PROFTUI, inputs.grown("bert", 300), "--view", "type"
    once(PROFTUI, "--clear-cache")
    first = once(*again)
    us, imports = side_by_side([again, (sys.executable, "-c", "import polars, textual.app")], 9)
    if us.output != first.output:
        sys.exit("the cached table differs")
    report(
        "Opening 300 MB again",
        f"{us.seconds:.2f} s; importing polars and Textual {imports.seconds:.2f} s",
        us.seconds / imports.seconds,
        at_most=2,
    )
    for name in ("ort132-cnn-unoptimized.json", "torch213-cnn-cpu.json.gz"):
        small = PROFTUI, ROOT / "tests" / "samples" / name, "--view", "type"
        us, imports = side_by_side([small, (sys.executable, "-c", "import polars")], 21)
        report(
            f"A small trace ({name})",
            f"{us.seconds:.3f} s; importing polars {imports.seconds:.3f} s",
            us.seconds / imports.seconds,
        )


def views():
    trace = inputs.grown("resnet", 1860)
    types, summary = side_by_side([ours(trace), ours(trace, "summary")], MORE_ROUNDS)
    figures = f"{summary.seconds:.2f} s; `type` {types.seconds:.2f} s"
    report("4 million events: the summary", figures, summary.seconds / types.seconds, at_most=1.5)
    for name, seconds in json.loads(once(sys.executable, "-m", "benchmarks.first_uses", trace).output).items():
        report(f"4 million events: first use of {name}", "", 1000 * seconds, unit=" ms")


def app():
    for keys, times in keystrokes.measure(inputs.grown("resnet", 1860)).items():
        slow = sorted(times)[math.ceil(0.95 * len(times)) - 1]
        report(
            f"4 million events: {keys}",
            f"median {median(times):.0f} ms of {len(times)} keys; 95th percentile:",
            slow,
            unit=" ms",
        )


def peers():
    trace = inputs.named_json(inputs.grown("bert", 300))
    for title, name in (
        ("Holistic Trace Analysis", "holistic_trace_analysis"),
        ("The TensorBoard plugin", "tensorboard_plugin"),
    ):
        us, them = side_by_side([ours(trace, "kernel"), peer(name, trace, PEER_PYTHON)], 1)
        their_total = sum(json.loads(them.output.splitlines()[-1]).values())
        share = 100 * their_total / sum(row["total_us"] for row in rows_of(trace, "kernel"))
        figures = f"{us.seconds:.2f} s; it takes {them.seconds:.1f} s and {them.peak_mb:,.0f} MB"
        figures += f", and its total is {share:.1f}% of ours"
        report(f"{title}, BERT's kernels", figures, them.seconds / us.seconds)


if __name__ == "__main__":
    if not inputs.PUBLIC.is_dir():
        sys.exit(
            f"the BERT and ResNet traces are not in {inputs.PUBLIC}; benchmarks/README.md says where they come from"
        )
    for folder in ("proftui", "parsers", "tui"):  # as installing a wheel does
        compileall.compile_dir(ROOT / folder, quiet=1)
    parts = {
        part.__name__: part
        for part in (release, cliffs, snapshot, views, scale, layouts, ranks, starting, loading, xplane, app, peers)
    }
    print(f"{os.cpu_count()} cores, Python {platform.python_version()}, polars {polars.__version__}\n")
    print("| Work | Measured | Result | Target |\n|---|---|---|---|")
    for name in sys.argv[1:] or parts:
        parts[name]()
    sys.exit(f"\nMissed: {'; '.join(missed)}" if missed else 0)
