"""The SQLite formats: Nsight Systems exports and rocpd."""

import gzip
import os
import random
import re
import sqlite3
import tempfile
import threading
from contextlib import closing, suppress
from pathlib import Path

import pytest

from proftui.errors import InputError
from proftui.parsers.load import load_trace
from proftui.parsers.model.metadata import Device

CONSTRUCTED = Path(__file__).parents[1] / "samples" / "constructed"
NSYS = (CONSTRUCTED / "nsys_sqlite-two-processes.sql").read_text()
ROCPD = (CONSTRUCTED / "rocpd-launches.sql").read_text()
NSYS_WORK = [  # name, device, stream, start, duration, bytes
    ("void relu<float>(T1 *, int)", 0, 7, 4000, 2500, None),
    ("ampere_sgemm_128x64_tn", 1, 15, 1600, 7000, None),
    ("Memcpy HtoD (Pageable -> Device)", 0, 7, 400, 500, 4096),
    ("Memcpy DtoH", 1, 15, 8700, 200, 64),
    ("Memset (Device)", 0, 7, 6600, 100, 512),
]


@pytest.fixture
def build(tmp_path):
    def build(*scripts, name="trace"):
        with closing(sqlite3.connect(tmp_path / name)) as connection:
            connection.executescript("PRAGMA synchronous = OFF;" + "".join(scripts))
        return tmp_path / name

    return build


def load(path, progress=None):
    return load_trace(path if isinstance(path, int) else str(path), use_cache=False, progress=progress)


def work(trace):
    rows = trace.device_events.select("kernel", "device", "stream", "start_ns", "dur_ns", "bytes").rows()
    return [(trace.kernels["name"][kernel], *rest) for kernel, *rest in rows]


def spans(trace):
    rows = trace.spans.select("op", "start_ns", "dur_ns", "self_ns").rows()
    return [(trace.ops["kind"][op], trace.ops["name"][op], *rest) for op, *rest in rows]


def test_nsys_work(build):
    trace = load(build(NSYS))
    assert work(trace) == NSYS_WORK
    assert trace.kernels["is_memory"].to_list() == [False, False, True, True, True]
    assert trace.metadata.devices == (Device(0, "NVIDIA A100", 8), Device(1, "NVIDIA H100", 9))
    assert not trace.warnings


def test_nsys_calls_nest_in_ranges(build):
    trace = load(build(NSYS))
    assert spans(trace) == [
        ("annotation", "ProfilerStep*", 0, 3000, 1500),
        ("runtime", "cudaMemcpyAsync", 200, 800, 800),
        ("operator", "aten::relu", 1200, 700, 500),
        ("runtime", "cudaLaunchKernel", 1300, 200, 200),
        ("runtime", "cudaLaunchKernel", 1100, 300, 300),
    ]
    assert trace.ops["shapes"].drop_nulls().to_list() == ["[[8,64]]"]
    assert trace.threads.rows() == [("100", "101", "python"), ("200", "201", None)]
    assert trace.runs.select("name", "start_ns", "dur_ns").rows() == [("ProfilerStep#4", 0, 3000)]


def test_nsys_links_within_a_process(build):
    """The second kernel starts nearer to the other process's launch with its number."""
    assert load(build(NSYS)).device_events["launch"].to_list() == [3, 4, 1, None, None]


def test_nsys_tells_apart_gpus_that_each_process_calls_0(build):
    trace = load(
        build(
            NSYS,
            *(f"UPDATE CUPTI_ACTIVITY_KIND_{kind} SET deviceId = 0;" for kind in ("KERNEL", "MEMCPY")),
            "CREATE TABLE TARGET_INFO_CUDA_DEVICE (gpuId, cudaId, pid);",
            "INSERT INTO TARGET_INFO_CUDA_DEVICE VALUES (1, 0, 100), (2, 0, 200);",
        )
    )
    assert trace.device_events["device"].to_list() == [1, 2, 1, 2, 1]
    assert [device.name for device in trace.metadata.devices] == ["NVIDIA H100", "NVIDIA T4"]


def test_nsys_warns_of_graph_replays(build):
    graphs = 'CREATE TABLE CUPTI_ACTIVITY_KIND_GRAPH_TRACE AS SELECT 10000 AS start, 2510000 AS "end";'
    trace = load(build(NSYS, graphs))
    assert work(trace) == [*NSYS_WORK, ("(whole graph replay)", 0, None, 9000, 2_500_000, None)]
    assert "--cuda-graph-trace=node" in str(trace.warnings[0])


@pytest.mark.parametrize("table", re.findall(r"CREATE TABLE (\w+)", NSYS)[1:])
def test_nsys_needs_no_one_table(build, table):
    assert len(load(build(NSYS, f"DROP TABLE {table};")).device_events) >= 3


def test_a_value_that_is_no_number_is_counted(build):
    trace = load(build(NSYS, "UPDATE CUPTI_ACTIVITY_KIND_MEMSET SET start = 'soon';"))
    assert work(trace) == NSYS_WORK[:-1]
    assert [warning.count for warning in trace.warnings] == [1]


def test_rocpd(build):
    trace = load(build(ROCPD))
    gemm = "gemm_tile(float const*, float*, int)"
    assert work(trace) == [
        (gemm, 2, 0, 5000, 41_001, None),
        ("relu(float*)", 2, 0, 50_002, 2513, None),
        (gemm, 2, 0, 60_004, 39_007, None),
        ("MEMORY_COPY_DEVICE_TO_HOST", 2, 0, 100_000, 3000, 4096),
    ]
    assert spans(trace) == [
        ("annotation", "forward", 0, 4000, 2500),
        ("runtime", "hipLaunchKernel", 1000, 1500, 1500),
    ]
    assert trace.device_events["launch"].to_list() == [1, None, None, None]
    assert trace.metadata.first_ns == 17_000_000_000_000_001
    assert trace.metadata.devices == (Device(2, "AMD Instinct MI300X"),)
    assert not trace.warnings


def test_rocpd_of_a_later_revision_with_kernels_only(build):
    later = ROCPD.replace("AS agent_abs_index", "AS agent_absolute_index")
    trace = load(build(later, "DROP VIEW regions; DROP VIEW memory_copies;"))
    assert trace.device_events["device"].to_list() == [2, 2, 2]


def test_rocpd_counts_dispatches_that_its_view_hides(build):
    trace = load(build(ROCPD, "DELETE FROM rocpd_info_kernel_symbol WHERE id = 1;"))
    assert trace.warnings[0].count == 2


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("CREATE TABLE StringIds (id, value);", "no kernels.*nsys profile"),
        ("CREATE TABLE rocpd_kernel_dispatch (id);", "rocpd convert"),
        ("CREATE TABLE StringTable (id); CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (id);", "--import-profile"),
        ("CREATE TABLE customers (id);", "not a Nsight"),
    ],
)
def test_refusals(build, script, cause):
    with pytest.raises(InputError, match=cause):
        load(build(script))


def test_a_cut_database_is_refused(build):
    path = build(NSYS)
    path.write_bytes(path.read_bytes()[:10_000])
    with pytest.raises(InputError, match="cut short"):
        load(path)


def test_nothing_is_written_beside_the_file(build, tmp_path):
    path = build("PRAGMA journal_mode = WAL;", NSYS, name="odd ?name#%20.db")
    before = path.read_bytes()
    tmp_path.chmod(0o500)
    try:
        assert work(load(path)) == NSYS_WORK
    finally:
        tmp_path.chmod(0o700)
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == before


def test_rows_still_in_the_log_are_read(tmp_path):
    with closing(sqlite3.connect(tmp_path / "open.db")) as writer:
        writer.executescript(f"PRAGMA journal_mode = WAL; {NSYS}")
        assert work(load(tmp_path / "open.db")) == NSYS_WORK


def test_compressed_and_piped_leave_no_copy(build, tmp_path, monkeypatch):
    packed, scratch = tmp_path / "packed", tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    content = build(NSYS).read_bytes()
    packed.write_bytes(gzip.compress(content))
    assert work(load(packed)) == NSYS_WORK

    def feed():
        with open(writer, "wb") as pipe:
            pipe.write(content)

    reader, writer = os.pipe()
    threading.Thread(target=feed).start()
    assert work(load(reader)) == NSYS_WORK
    os.close(reader)
    assert not list(scratch.iterdir())


def test_progress_reaches_the_end(build):
    path, reports = build(NSYS), []
    load(path, lambda done, size: reports.append(done))
    assert reports == sorted(reports) and reports[-1] == path.stat().st_size


@pytest.mark.parametrize("script", [NSYS, ROCPD], ids=["nsys", "rocpd"])
def test_mutations_load_or_are_refused(build, script):
    path, chance = build(script), random.Random(1)
    content = path.read_bytes()
    used = [place for place, byte in enumerate(content) if byte]
    opened = 0
    for _ in range(40):
        data = bytearray(content)
        for place in chance.sample(used, 1):
            data[place] = chance.randrange(256)
        path.write_bytes(data)
        with suppress(InputError):
            trace = load(path)
            opened += 1
            assert (trace.device_events["dur_ns"] >= 0).all() and (trace.spans["self_ns"] >= 0).all()
    assert opened >= 10


def test_rocpd_copies_within_the_host_are_no_device_work(build):
    assert len(load(build(ROCPD.replace("DEVICE_TO_HOST", "HOST_TO_HOST"))).device_events) == 3


@pytest.mark.parametrize("table", ['KERN ("Index", KernelName)', 'A ("Index", KernelName)', "HIP (BeginNs, EndNs)"])
def test_rocprofs_working_database_is_refused_by_name(build, table):
    with pytest.raises(InputError, match=r"rocprof's working database; open the \.json or the \.csv"):
        load_trace(str(build(f"CREATE TABLE {table};")))


def test_rpd_has_pytorchs_operators_with_their_shapes_and_copies_with_their_sizes(build):
    path = build("""
        CREATE TABLE rocpd_op (id, gpuId, queueId, start, "end", description, opType);
        CREATE TABLE rocpd_api (id, pid, tid, start, "end", apiName, args);
        CREATE TABLE rocpd_api_ops (api_id, op_id);
        CREATE TABLE rocpd_copyapi (api_ptr_id, size);
        CREATE VIEW op AS SELECT * FROM rocpd_op;
        CREATE VIEW api AS SELECT * FROM rocpd_api;
        INSERT INTO rocpd_api VALUES (1, 9, 9, 100, 900, 'UserMarker', 'custom_step'),
            (2, 9, 9, 110, 200, 'UserMarker', 'aten::mm, seq = 1, op_id = 7, sizes = [[2, 3], [3, 4]]'),
            (3, 9, 9, 210, 300, 'UserMarker', 'aten::mm, seq = 2, op_id = 8, sizes = [[2, 3], [3, 4]]'),
            (4, 9, 9, 310, 400, 'UserMarker', 'MmBackward0, seq = 2, op_id = 9'),
            (5, 9, 9, 410, 420, 'hipMemcpyAsync', ''), (6, 9, 9, 430, 440, 'hipMemcpyAsync', '');
        INSERT INTO rocpd_op VALUES (1, 0, 0, 500, 510, '', 'CopyHostToDevice'),
            (2, 0, 0, 520, 530, '', 'CopyHostToDevice'), (3, 0, 0, 540, 550, '', 'CopyHostToDevice');
        INSERT INTO rocpd_api_ops VALUES (5, 1), (6, 2), (6, 3);
        INSERT INTO rocpd_copyapi VALUES (5, 64), (6, 4096);
    """)
    trace = load_trace(str(path))
    assert trace.ops.select("name", "kind", "shapes").rows() == [
        ("custom_step", "annotation", None),
        ("aten::mm", "operator", "[[2,3],[3,4]]"),
        ("MmBackward0", "operator", None),
        ("hipMemcpyAsync", "runtime", None),
    ]
    assert trace.device_events["bytes"].to_list() == [64, None, None]
