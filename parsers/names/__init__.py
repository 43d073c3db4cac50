"""What profilers call things. Analysis takes its patterns for host events from this package."""

import re
from functools import lru_cache

from proftui.parsers.names.roles import PROVIDER_COPIES, ROLE_PATTERNS, SYNC_ROLES, WAITING_ROLES, Role

STEP_PREFIX = "ProfilerStep#"
ANY_STEP = "ProfilerStep*"
"""PyTorch numbers the annotations that mark its steps. Its own tables give them all one name, and so do ours."""
TORCH_ANNOTATIONS = (STEP_PREFIX, ANY_STEP, "Optimizer.", "enumerate(DataLoader)", "DistributedDataParallel.")
"""How PyTorch's own annotations begin. Its older versions wrote them as operators."""
DATA_PARALLEL_RANGE = r"^(FSDP::|FullyShardedDataParallel|DistributedDataParallel)"
OPTIMIZER_STEP = "Optimizer.step"
SNAPSHOT_START = rb"\x80[\x02-\x05].{0,256}?(?:segments|device_traces|total_size)"
"""How a pickle that holds a memory snapshot begins."""
MODULE_PREFIX = "nn.Module: "
RECORDED_LINE = "proftui line: "
RECORDED_CALL = "proftui call: "
LINES_STEP = "proftui: the step with source lines"
"""How `proftui record` names its ranges: for a line of the user's, a library's function, and the step that has them."""
ENGINE_PREFIX = "autograd::engine::evaluate_function: "
SERVER_STEPS = (
    # vLLM: the requests and tokens that are being prefilled, and those that are being decoded
    r"^execute_(?:\d+_)?context_(?<prefills>\d+)\((?:sq)?(?<prefilled>\d+)[^)]*\)"
    r"_generation_(?<decodes>\d+)\((?:sq)?(?<decoded>\d+)",
    r"^execute_new_(?<prefills>\d+)_cached_(?<decodes>\d+)",  # earlier vLLM
    r"_forward_step \d+: (?<prefills>\d+) ctx reqs, (?:(?<prefilled>\d+) ctx tokens, )?"  # TensorRT-LLM
    r"(?<decodes>\d+) gen reqs",
    r"^step\[(?<mode>[A-Z_\d]+)(?: bs=(?<batch>\d+))?(?: toks=(?<tokens>\d+))?",  # SGLang
    r"^(?<mode>prefill|decode)\[(?:bs=(?<batch>\d+))?(?:\S* toks?=(?<tokens>\d+))?",  # ATOM
)
"""How servers name the annotation around each step, the most telling first."""
STAGES = {
    "decode": "decode",
    "target_verify": "decode",
    "draft_extend": "draft",
    "draft_extend_v2": "draft",
    "extend": "prefill",
    "prefill": "prefill",
    "split_prefill": "prefill",
    "dllm_extend": "prefill",
    "mixed": "mixed",
}
"""The stage of each of a server's modes."""
ONCE_AN_ITERATION = r"(?i)^aten::embedding$|argmax|multinomial|nll_loss|cross_entropy|adam|sgd|multi_tensor_apply"
"""Operators and kernels with which a model begins or ends, and which its layers lack."""
IN_PROCESS_LOADING = "SingleProcess"
"""In the name of a DataLoader's range, if it has no workers."""
COPY_CALL = r"^(cu|cuda|hip)Mem(cpy|set)"
GPU_MEMORY = "^(cuda|hip|xpu)"
HOST_COPY = "(?i)HtoD|DtoH|Host.?to|to.?Host"
TO_HOST_COPY = "(?i)DtoH|D2H|to.?Host"
PAGEABLE_COPY = "memcpy.*pageable"
COLLECTIVE_RECORD = "record_param_comms"
"""PyTorch's name for the call of any collective."""
HOST_COLLECTIVE = "^(?:gloo|mpi):(.+)"
"""A span that lasts as long as a collective which runs on the CPU."""
SIZED_BY_INPUT = "^(all_reduce|broadcast|reduce|all_to_all|send|recv)$"
"""Those of them whose recorded inputs are the whole message."""
RANK_IN_FILE_NAME = r"(?i)(?<![a-z])(?:rank[-_.]?|TP-)(\d+)"
FRONT_END_FILE_NAME = r"\.async_llm\."  # vLLM's host-only trace

# Stand-ins for work that no recorded call launched.
UNATTRIBUTED = "(unattributed)"
EARLY_WORK = "(launched before recording)"
RUN_COPIES = "(run inputs and outputs)"
WHOLE_REPLAY = "(whole graph replay)"
"""The name of work that stands for all the kernels of one replay."""
COUNTERS_SERIALISE = "collecting counters runs kernels one at a time, which changes their times; record without --pmc"

COPY_TO_HOST_NODE = "MemcpyToHost"
PROVIDER_SUFFIX = "ExecutionProvider"
CPU_PROVIDER = f"CPU{PROVIDER_SUFFIX}"
LAUNCHING_PROVIDERS = "(?i)cuda|rocm|tensor_?rt|trt|migraphx|^dml|directml|gpu|^js|^cann|^musa"
"""Providers whose nodes return once their work is launched, not once it is done."""
DEVICE_PROVIDERS = "(?i)^(Tensorrt|NvTensorRT|OpenVINO|CoreML|QNN|Nnapi|Vitis|SNPE|RKNPU|VSINPU|WebNN)"
"""Providers that hand a node to an engine or a device of their own, and return when it is done."""
COMPILING_PROVIDERS = "(?i)^(Tensorrt|NvTensorRT|MIGraphX|OpenVINO|CoreML|QNN|Nnapi|Vitis)"


_ELEMENT_BYTES = {
    r"complex<double>|complex128": 16,
    r"double|long|int64|complex": 8,
    r"half|float16|short|int16": 2,
    r"float[48]|char|byte|bool|int8": 1,  # PyTorch's FP4 holds two values in each element
    r"float|int": 4,
}
BOOKKEEPING_ARGS = frozenset(
    {
        *("Ev Idx", "External id", "external id", "Record function id", "Sequence number", "Fwd thread id"),
        *("Python id", "Python parent id", "Python module id", "Trace name", "Trace iteration"),
        *("correlation", "cbid", "context", "queued", "thread"),
    }
)
"""The arguments with which a profiler only ties its own records together."""


@lru_cache(maxsize=1024)
def element_bytes(dtype: str) -> int | None:
    """The size of one element, by PyTorch's or ONNX's name for its type. None for what is no tensor."""
    return next((size for pattern, size in _ELEMENT_BYTES.items() if re.search(pattern, dtype, re.I)), None)


def short_provider(provider: str | None) -> str:
    return (provider or "").removesuffix(PROVIDER_SUFFIX)


def strip_prefixes(name: str, *, thoroughly: bool = False) -> str:
    """Drop the prefixes that nearly every name in a call stack has; `thoroughly`, those of operators too."""
    name = name.removeprefix(MODULE_PREFIX).replace(ENGINE_PREFIX, "autograd: ")
    return name.removeprefix("aten::").removeprefix("autograd: ") if thoroughly else name
