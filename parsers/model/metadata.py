"""What a file says about itself, its devices and its events, in words that do not depend on the profiler."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal, NamedTuple

from proftui.parsers.names import BOOKKEEPING_ARGS


class Framework(StrEnum):
    PYTORCH = "PyTorch"
    ONNX_RUNTIME = "ONNX Runtime"
    TENSORRT = "TensorRT"
    JAX = "JAX"
    TENSORFLOW = "TensorFlow"


@dataclass(frozen=True)
class Device:
    id: int
    name: str
    compute_major: int | None = None
    compute_units: int | None = None
    memory_bytes: int | None = None


@dataclass(frozen=True)
class Recorded:
    """What `proftui record` adds to a profiler's file."""

    unprofiled_ns: tuple[int, ...] = ()
    """The lengths of some other runs, with no profiler."""
    skipped_runs: int = 0
    steps: int | None = None
    """How many of the marked steps count. The script may have ended in the next one."""
    last_step_is_cut: bool = False
    begins_with_prefill: bool = False
    uses_gpu: bool = False
    root: str | None = None
    """The folder that the paths of the user's source files start from."""


@dataclass(frozen=True)
class TraceMetadata:
    profiler: str
    devices: tuple[Device, ...] = ()
    accelerator: str = "GPU"
    """What to call the devices."""
    rank: int | None = None
    world_size: int | None = None
    process_groups: Mapping[str, int] = field(default_factory=dict)
    """The size of each group that this rank belongs to, by its name."""
    format: str = ""
    """The module of `formats` that read the file."""
    clock_base_ns: int = 0
    """What to add to a time as written to get the wall clock."""
    first_ns: int = 0
    """The first event's time, as written."""
    framework: str | None = None
    """The Framework that the program was written in, if the trace shows it. Advice is worded for it."""
    operator_noun: str = "operator"
    run_noun: str = "step"
    """What this profiler's users call an operator, and one iteration."""
    has_named_nodes: bool = False
    """Whether operators are the named nodes of a graph. Otherwise a node is an operator with its shapes."""
    has_thread_pool: bool = False
    """Whether the thread that marks the runs hands its operators to others, and waits for them."""
    executor_threads: str | None = None
    """A pattern for the labels of threads that run operators while their callers are blocked."""
    has_crossing_ranges: bool = False
    """Whether some annotations cross other spans, so that what lies in them is not only their descendants."""
    records_no_waits: bool = False
    """Whether the executor waits for its device, and replays graphs, without recording any call."""
    merges_only_child: bool = False
    """Whether an only child that is named like its parent counts as part of that parent, as in torch."""
    truncated_to_ns: int = 0
    """The unit to which starts and durations were each cut down, so that a child may seem to end late."""
    is_excerpt: bool = False
    """Whether it holds only some of its runs' events, so that the time between them says nothing."""
    has_output_sizes: bool = False
    """Whether operators state the size of their outputs, in place of allocations and releases."""
    reports_by_track: bool = False
    """Whether this profiler's users are used to a table by process and thread."""
    runs_from: Literal["marks", "name", "server", "inferred"] = "marks"
    """Whether the runs are the profiler's own, those of a name that the user gave, or were found."""
    start_up_ns: Mapping[str, int] = field(default_factory=dict)
    """The parts of the start-up, one after another, by what to call them. They are in no table."""
    recorded: Recorded | None = None
    advice: Mapping[str, str] = field(default_factory=dict)
    """How this profiler would record what the trace lacks, by `work`, `runs`, `memory`, `shapes` or `times`."""

    def device(self, number: int | None) -> Device | None:
        """Find a device's description. roctracer numbers GPUs otherwise than it lists them, so any will do if alike."""
        named = [device for device in self.devices if device.name]
        alike = named[0] if len({device.name for device in named}) == 1 else None
        return next((device for device in self.devices if device.id == number), alike)

    def capacity_of(self, name: str) -> int | None:
        """Find how much memory a device has, by a name such as "cuda:0"."""
        number = name.rpartition(":")[2]
        device = self.device(int(number)) if number.isdecimal() else None
        return device.memory_bytes if device else None

    @property
    def origin(self) -> tuple[str, bool]:
        """The profiler and the vendor. Where these differ, two traces seldom share a kernel's name."""
        return self.profiler, any("AMD" in device.name for device in self.devices)


class Collective(NamedTuple):
    name: str
    ranks: int | None
    size_bytes: int | None
    """Of the larger of its input and its output."""
    process_group: str | None = None
    members: str | None = None
    """The group's ranks, as written. Groups that were made apart may share a name."""
    sequence: int | None = None
    """Its number within the group, which is the same on every rank."""


@dataclass(frozen=True)
class EventArgs:
    """One event's arguments."""

    written: Mapping[str, Any] = field(default_factory=dict)
    launch: Mapping[str, Any] = field(default_factory=dict)
    """How a kernel was launched, by a label for each fact: its grid, its block, its collective."""
    messages: Mapping[str, str] = field(default_factory=dict)
    """The sizes of a collective's input and output, by their labels."""
    output_shape: str | None = None
    """The first output's shape, as JSON."""
    strides: object = None
    """The inputs' strides, as written."""
    kernel: str | None = None
    """The kernel that a launch names."""
    collective: Collective | None = None
    sizes: Mapping[str, Any] = field(default_factory=dict)
    """A node's `graph_index`, `parameter_size`, `activation_size` and `output_size`."""
    cores: Mapping[str, int] = field(default_factory=dict)
    """The core on which each thread of a node's pool last ran."""

    @property
    def telling(self) -> dict[str, Any]:
        """The arguments that say something to people: no ids, and no empty places at the end of a list."""
        trimmed = {key: _trimmed(value) for key, value in self.written.items() if key not in BOOKKEEPING_ARGS}
        return {key: value for key, value in trimmed.items() if value != []}


def _trimmed(value: Any) -> Any:
    if not isinstance(value, list):
        return value
    size = len(value)
    while size and value[size - 1] in ("", []):
        size -= 1
    return value[:size]
