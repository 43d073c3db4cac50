"""Kernel tables in text: rocprof, nvprof and nsys stats."""

import csv
import gzip
import io
import json
import os
import pickle
import random
import re
import tarfile
import zipfile
from contextlib import suppress
from pathlib import Path

import pytest

from proftui.errors import InputError
from proftui.parsers.load import load_trace
from proftui.parsers.readers.text_tables import tables

SAMPLES = Path(__file__).parents[1] / "samples"
RELU = "void relu<float, (int)4>(T1 *, int)"
ROCM_RELU = "void relu<float, 4>(float*, int)"
TOTALS = {  # calls and nanoseconds
    "constructed/rocprof_csv-v1-stats.csv": {
        "Cijk_Ailk_Bljk_SB_MT64x64x16.kd": (1200, 7_500_120),
        f"{ROCM_RELU} [clone .kd]": (40, 2_490_380),
        "__amd_rocclr_copyBuffer.kd": (3, 9_500),
    },
    "constructed/rocprof_csv-v1-dispatches.csv": {
        "Cijk_Ailk_Bljk_SB_MT64x64x16.kd": (2, 100_000),
        f"{ROCM_RELU} [clone .kd]": (1, 3_123),
    },
    "constructed/rocprof_csv-v3-trace.csv": {
        "gemm_tile(float const*, float*, int)": (2, 80_008),
        ROCM_RELU: (1, 2_513),
    },
    "damaged/rocprofv3-counter-rows-repeat-dispatch.csv": {
        "sgemm_128x64_tn": (2, 302_280),
        "void relu_kernel<float, 4>(float*, int)": (1, 6_120),
    },
    "constructed/nvprof-summary.csv": {
        "volta_sgemm_128x64_nn": (1500, 12_000_000),
        "void relu<float, int=4>(float*, int)": (30, 2_250_501),
        "[CUDA memcpy HtoD]": (2, 749_499),
    },
    "constructed/nvprof-summary.txt": {
        "volta_sgemm_128x64_nn": (1500, 1_200_000_000),
        "void relu<float, int=4>(float*, int)": (30, 2_250_500),
        "[CUDA memset]": (2, 960),
    },
    "constructed/nvprof-trace.csv": {
        "[CUDA memcpy HtoD]": (1, 2_500),
        "saxpy(int, float, float*)": (2, 80_000),
    },
    "constructed/nsys_stats-kernels.csv": {
        "ampere_sgemm_128x64_tn": (1200, 7_500_120),
        RELU: (40, 2_490_380),
        "softmax_warp_forward": (3, 9_500),
    },
    "constructed/nsys_stats-trace.csv": {"[CUDA memcpy Host-to-Device]": (1, 81_920), RELU: (2, 60_000)},
    "damaged/nsys-stdout-preamble.csv": {
        "sgemm_128x64_tn": (12, 1_009_500),
        "void relu_kernel<float, 4>(float*, int)": (24, 73_728),
    },
}
CSV_SAMPLES = [name for name in TOTALS if name.endswith(".csv")]
STATS = "Name,Calls,TotalDurationNs,AverageNs,Percentage\n"
NSYS = "Time (%),Total Time (ns),Instances,Avg (ns),Name\n"
DISPATCHES = "Agent_Id,Kernel_Name,Start_Timestamp,End_Timestamp\n"


@pytest.fixture
def load(tmp_path):
    def load(content, name="profile"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_trace(str(path), use_cache=False)

    return load


def sample(name):
    return (SAMPLES / name).read_text(encoding="utf-8")


def totals(trace):
    sums = {}
    for kernel, calls, dur_ns in trace.device_events.select("kernel", "calls", "dur_ns").rows():
        name = trace.kernels["name"][kernel]
        count, total = sums.get(name, (0, 0))
        sums[name] = (count + calls, total + dur_ns)
    return sums


def warnings(trace):
    return "\n".join(map(str, trace.warnings))


def resaved(text, delimiter=",", number=str, title=str, **dialect):
    def respell(cell):
        if cell.replace(".", "", 1).isdigit():
            return number(cell)
        return title(cell) if cell in titles else cell

    rows = list(csv.reader(io.StringIO(text)))
    titles = next(row for row in rows if len(row) > 4)
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter, **dialect).writerows([map(respell, row) for row in rows])
    return out.getvalue()


def grouped(cell, separator=",", mark="."):
    whole, point, fraction = cell.partition(".")
    return f"{int(whole):,}".replace(",", separator) + (mark + fraction if point else "")


@pytest.mark.parametrize("name", TOTALS)
def test_totals(load, name):
    trace = load(sample(name))
    assert totals(trace) == TOTALS[name]
    assert len(trace.warnings) == ("counter-rows" in name)


RESAVINGS = {
    "bom and crlf": lambda text: "\ufeff" + resaved(text),
    "cr": lambda text: text.replace("\n", "\r"),
    "no final newline": str.rstrip,
    "utf-16 with tabs": lambda text: resaved(text, "\t").encode("utf-16"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "all quoted": lambda text: resaved(text, quoting=csv.QUOTE_ALL),
    "decimal commas": lambda text: resaved(text, ";", lambda cell: cell.replace(".", ",")),
    "thousands": lambda text: resaved(text, ",", grouped),
    "german thousands": lambda text: resaved(text, ";", lambda cell: grouped(cell, ".", ",")),
    "french thousands": lambda text: resaved(text, ";", lambda cell: grouped(cell, "\u202f", ",")),
    "header case and spaces": lambda text: resaved(text, title=lambda cell: f" {cell.upper()} "),
    "no-break spaces": lambda text: text.replace(" ", "\xa0"),
    "colours": lambda text: text.replace("\n", "\x1b[0m\n"),
    "blank rows": lambda text: text.replace("\n", "\n,,,,\n\n"),
    "title": lambda text: f"Kernels of run 3,,,,\n\n{text}",
    "total": lambda text: f"{text}Total,1243,10000000,,\n",
    "empty last columns": lambda text: text.replace("\n", ",,\n"),
}


@pytest.mark.parametrize("name", CSV_SAMPLES)
@pytest.mark.parametrize("way", RESAVINGS)
def test_a_resaved_table_reads_the_same(load, name, way):
    trace = load(RESAVINGS[way](sample(name)))
    assert trace.device_events.equals(load(sample(name)).device_events)
    assert totals(trace) == TOTALS[name]
    assert len(trace.warnings) == ("counter-rows" in name)


@pytest.mark.parametrize("name", [*TOTALS, "constructed/nsys_stats-reports.txt"])
def test_blocks_may_end_anywhere(load, name, monkeypatch):
    whole = load(sample(name))
    monkeypatch.setattr(tables, "_BLOCK_BYTES", 23)
    parted = load(sample(name))
    assert parted.device_events.equals(whole.device_events)
    assert parted.warnings == whole.warnings


def test_statistics_have_no_start_or_device(load):
    trace = load(sample("constructed/rocprof_csv-v1-stats.csv"))
    assert trace.device_events.select("start_ns", "device").unique().rows() == [(None, None)]
    assert "--kernel-trace" in trace.metadata.advice["times"]


def test_timestamps_beyond_float_precision_are_exact(load):
    trace = load(sample("constructed/rocprof_csv-v3-trace.csv"))
    assert trace.metadata.first_ns == 17_000_000_000_000_001
    assert trace.device_events.select("start_ns", "device", "stream").rows() == [
        (0, 2, 1),
        (50_002, 2, 1),
        (10_004, 3, 2),
    ]


def test_nvprof_trace_has_a_unit_for_each_column(load):
    trace = load(sample("constructed/nvprof-trace.csv"))
    assert trace.device_events.select("start_ns", "device", "stream", "bytes").rows() == [
        (0, 1, 7, 16_384),
        (10_000, 1, 7, None),
        (100_000, 1, 13, None),
    ]
    assert trace.kernels["is_memory"].to_list() == [True, False]
    assert [(device.id, device.name) for device in trace.metadata.devices] == [(1, "Tesla T4")]


def test_old_nvprof_has_units_in_cells_bare_names_and_an_api_table(load):
    header = "Time(%),Time,Calls,Avg,Min,Max,Name\n"
    trace = load(
        f"======== Profiling result:\n{header}100.00,542.36ms,2,271.18ms,1ms,2ms,add(int, float*)\n"
        f"======== API calls:\n{header}100.00,1.5s,2,750ms,1ms,2ms,cudaMalloc\n"
    )
    assert totals(trace) == {"add(int, float*)": (2, 542_360_000)}


def test_nvprof_text_trace_leaves_out_what_ran_on_no_stream(load):
    trace = load(
        "==9== Warning: 12 records have invalid timestamps due to insufficient device buffer space.\n"
        "   Start  Duration  Grid Size      Size           Device   Context    Stream  Name\n"
        "291.07ms  34.848us    (1 1 1)         -  GeForce GTX 107         1         7  init(int*) [107]\n"
        "291.20ms  5.0000us          -         -                -         -         -  cudaMemcpy\n"
        "291.30ms         -          -         -                -         -         -  [Range start] step\n"
        "292.44ms  1.2210ms          -  2.0000MB  GeForce GTX 107         1         7  [CUDA memcpy DtoH]\n"
    )
    assert trace.device_events.select("start_ns", "dur_ns", "device", "bytes").rows() == [
        (0, 34_848, 0, None),
        (1_370_000, 1_221_000, 0, 2_097_152),
    ]
    assert len(trace.warnings) == 2
    assert "12 records" in warnings(trace) and "rounds start times" in warnings(trace)


def test_nsys_text_gives_kernels_and_copies_and_warns_of_merged_names(load):
    trace = load(sample("constructed/nsys_stats-reports.txt"))
    assert totals(trace) == {
        "ampere_sgemm_128x64_tn": (1200, 7_500_120),
        "void at::native::elementwise_kernel<(in…": (43, 2_499_880),
        "[CUDA memcpy Host-to-Device]": (2, 163_840),
    }
    assert len(trace.warnings) == 1 and "2 kernels count as 1" in warnings(trace)


def test_nsys_trace_is_preferred_to_its_summary(load):
    trace = load(sample("constructed/nsys_stats-kernels.csv") + sample("constructed/nsys_stats-trace.csv"))
    assert trace.device_events.select("start_ns", "device", "bytes").rows() == [
        (0, 0, 1_049_000),
        (100_000, 0, None),
        (110_000, 1, None),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "Time(%),Total Time (ns),Instances,Average,Minimum,Maximum,Name\n100.0,1500,2,750.0,700,800,k\n",
        "Time (%),Total Time (ms),Instances,Avg (ms),Name\n100.0,0.0015,2,0.0008,k\n",
        "Time (%),Total Time (μs),Instances,Avg (μs),Name\n100.0,1.500,2,0.750,k\n",
        "Time (%),Total Time (ns),Instances,Category,Operation\n"
        "85.7,9000,2,CUDA_API,cudaLaunchKernel\n14.3,1500,2,CUDA_KERNEL,k\n",
        "+---+\n| Time (%) | Total Time (ns) | Instances | Name |\n+---+\n| 100.0 | 1,500 | 2 | k |\n+---+\n",
        "Time(%)  Total Time  Instances  Name\n-------  ----------  ---------  ----\n100.0  1500  2  k\n",
        f"{STATS}k,2.0,1.500E+3,750,100\nsum,2,1500,750,100\n",
    ],
)
def test_other_spellings_of_a_summary(load, text):
    trace = load(text)
    assert totals(trace) == {"k": (2, 1500)}
    assert not trace.warnings


def test_a_kernel_called_sum_is_no_total(load):
    assert totals(load(f"{STATS}k,2,1500,750,60\nsum,1,1000,1000,40\n"))["sum"] == (1, 1000)


@pytest.mark.parametrize(
    ("text", "kept", "warning"),
    [
        (f'{NSYS}60,900,3,300,k\n40,600,2,300,"void other<fl', {"k": (3, 900)}, "cut short"),
        (f"{NSYS}60,900,3,300,k\n40,60", {"k": (3, 900)}, "cut short"),
        (f"{NSYS}60,900,3,300,kk\n40,600,2,300,k", {"kk": (3, 900), "k": (2, 600)}, "cut short"),
        (f"{NSYS}40,600,300,j\n60,900,3,300,k\n", {"k": (3, 900)}, "does not fit the header .*line 2"),
        (f"{NSYS}40,#VALUE!,2,300,j\n60,900,3,300,k\n", {"k": (3, 900)}, "no readable .*line 2"),
        (f"{STATS}j,1,234,567,100,40\nk,3,900,300,60\n", {"k": (3, 900)}, "does not fit"),
        (f"{STATS}k,3,1.23457E+11,4.1E+10,100\n", {"k": (3, 123_457_000_000)}, "rounded"),
        (f"{NSYS}100,900,3,300,k\n{NSYS}100,100,1,100,k\n", {"k": (4, 1000)}, "2 kernel tables"),
        (
            "KernelName,gpu-id,BeginNs,EndNs,DurationNs\nk,0,7.69537E+14,7.69537E+14,7600\n",
            {"k": (1, 7600)},
            "only durations",
        ),
    ],
)
def test_damage_is_reported(load, text, kept, warning):
    trace = load(text)
    assert totals(trace) == kept
    assert re.search(warning, warnings(trace))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (sample("damaged/rocprof-no-timestamps.csv"), "no timestamps"),
        (f"{STATS}hipMemcpy,2,900,450,90\nhipLaunchKernel,1,100,100,10\n", "not kernels"),
        (f"{STATS}HIP_API,2,900,450,90\nKERNEL_DISPATCH,1,100,100,10\n", "not kernels"),
        (f"{STATS}CopyHostToDevice,2,900,450,100\n", "not kernels"),
        ("Domain,Function,Process_Id,Correlation_Id,Start_Timestamp,End_Timestamp\n", "not kernels"),
        (STATS, "no kernels"),
        ("Time (%),Total Time (ns),Num Calls,Name\n100,9,1,cudaMalloc\n", "cuda_gpu_kern_sum"),
        ("Time (%),Total Time (ns),Instances,Style,Range\n100,9,1,PushPop,step\n", "cuda_gpu_kern_sum"),
        ("Processing [a.sqlite] with [cuda_gpu_kern_sum.py]...\nSKIPPED: a.sqlite has no data\n", "no table"),
        ("==7== Profiling result:\nNo kernels were profiled.\n", "no kernel times"),
        ("Type,Time(%),Time,Calls,Avg,Name\nGPU activities,100,1.5,1,1.5,k\n", "line 1: .*no unit"),
        ("Time (%),Total Time (min),Instances,Name\n100,2,1,k\n", "unknown unit 'min'"),
        ("Time (%);Total Time (ms);Instances;Name\n100;1.234;1;k\n", "line 2: '1.234' may have a decimal"),
        (f"{DISPATCHES}1,k,8.81933E+15,8.81933E+15\n", "line 2: a spreadsheet has rounded"),
        (DISPATCHES + "1,k,1700000000000010000,1700000000000020000\n" * 3, "a spreadsheet has rounded"),
        ('"ID","Process ID","Kernel Name","Context","Metric Name"\n"0","1","k","1","Duration"\n', "Compute"),
    ],
)
def test_refusals(load, text, cause):
    with pytest.raises(InputError, match=cause) as error:
        load(text)
    assert "\n" not in str(error.value) and ";" in str(error.value)


def archive(kind, member):
    content, out = sample("constructed/nsys_stats-kernels.csv").encode(), io.BytesIO()
    if kind == "zip":
        with zipfile.ZipFile(out, "w") as opened:
            opened.writestr(member, b"\n" + content)
    else:
        with tarfile.open(fileobj=out, mode="w:gz") as opened:
            entry = tarfile.TarInfo(member)
            entry.size = len(content)
            opened.addfile(entry, io.BytesIO(content))
    return out.getvalue()


_LEAF = {"frame": {"name": "matmul_kernel", "type": "function"}, "metrics": {"time (ns)": 9}, "children": []}
HATCHET = [{"frame": {"name": "ROOT", "type": "function"}, "metrics": {}, "children": [_LEAF]}, {"CUDA": {}}]
KEY_AVERAGES = """\
------------  ------------  ------------  ------------  ------------  ------------  ------------
        Name    Self CPU %      Self CPU   CPU total %     CPU total  CPU time avg    # of Calls
------------  ------------  ------------  ------------  ------------  ------------  ------------
    aten::mm        99.10%       1.201ms       100.00%       1.212ms     606.000us             2
------------  ------------  ------------  ------------  ------------  ------------  ------------
Self CPU time total: 1.212ms
"""


def test_a_pickle_is_never_loaded(load, tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    with pytest.raises(InputError, match="memory snapshot"):
        load(pickle.dumps({"segments": Trap()}))
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize(
    ("content", "name", "remedy"),
    [
        (b"\1\2\3\4", "report.qdrep", "Nsight Systems report does, so it is damaged"),
        *((pickle.dumps({"segments": [], "device_traces": [[]]}, n), "x", "memory snapshot") for n in (2, 4)),
        (pickle.dumps([1, 2, 3]), "x", "pickle, and no memory snapshot"),
        (json.dumps(HATCHET, indent=4, sort_keys=True).encode(), "x", "proton-viewer"),
        (json.dumps(HATCHET).encode(), "x", "proton-viewer"),
        (KEY_AVERAGES.encode(), "x", "key_averages.*export_chrome_trace"),
        (f"epoch 1\n{KEY_AVERAGES}".encode("utf-16"), "x", "key_averages"),
        (b"NVR\0\x10\0\0\0", "x", "Nsight Compute"),
        (b"\x0a\x90\x01\x08\x01\x12\x09/host:CPU\x1a\0", "x", "cut short.*copy the file again"),
        (b"\x0a\x02\x50\x01" * 4, "x", "traceconv"),
        (b"\x08\x09\x12\x07pytorch\x1a\x032.1", "x", "proftui record"),
        (archive("zip", "kernels.csv"), "x", "unzip"),
        (archive("zip", "[Content_Types].xml"), "x", "as CSV"),
        (archive("zip", "model/data.pkl"), "x", "checkpoint"),
        (archive("tar", "kernels.csv"), "x", "tar -xf"),
        (b"", "report.nsys-rep", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "report.nsys-rep", "git lfs pull"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_known_but_unreadable(load, content, name, remedy):
    with pytest.raises(InputError, match=remedy):
        load(content, name)


@pytest.mark.parametrize("name", [*TOTALS, "constructed/nsys_stats-reports.txt"])
def test_mutations_load_or_are_refused(load, name):
    chance, opened = random.Random(name), 0
    for _ in range(15):
        data = bytearray(sample(name).encode())
        for _ in range(chance.randint(1, 6)):
            place = chance.randrange(len(data))
            data[place : place + chance.randint(0, 4)] = chance.choice([b"", b'"', b",", b"\n", b"\xff", b"9" * 20])
        with suppress(InputError):
            work = load(bytes(data[: chance.randint(len(data) // 2, 2 * len(data))])).device_events
            opened += 1
            assert len(work) and (work["dur_ns"] >= 0).all() and (work["calls"] > 0).all()
    assert opened >= 2


STATISTICS = "Name,Calls,TotalDurationNs,AverageNs,Percentage\n"


def test_one_invalid_byte_spoils_no_other_name_and_is_warned_of(load):
    trace = load(f"{STATISTICS}größe_kernel,2,100,50,50\n".encode() + b"bad\xff,1,100,100,50\n")
    assert trace.kernels["name"].to_list() == ["größe_kernel", "bad\ufffd"]
    assert [(warning.position, "not UTF-8" in warning.message) for warning in trace.warnings] == [("line 3", True)]


@pytest.mark.parametrize("total", ["1\xa0234\xa0000", "1’234’000", "1234\xa0µs", "1234µs"])
def test_a_windows_code_page_gives_the_same_figures(load, total):
    trace = load(f"{STATISTICS}gemm,2,{total},617000,100\n".encode("cp1252"))
    assert trace.device_events["dur_ns"].to_list() == [1_234_000]
