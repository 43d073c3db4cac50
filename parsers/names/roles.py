"""What an op does, where that matters to analysis, and the names that tell."""

from enum import StrEnum


class Role(StrEnum):
    # Calls of a device's runtime
    GRAPH_LAUNCH = "graph launch"
    LAUNCH = "launch"
    DEVICE_SYNC = "device sync"  # waits for all of the device
    STREAM_SYNC = "stream sync"
    EVENT_SYNC = "event sync"  # waits for one point of a stream
    POLL = "poll"  # asks whether work is done, without waiting
    STREAM_WAIT = "stream wait"  # makes one stream wait for another
    ASYNC_COPY = "async copy"
    BLOCKING_COPY = "blocking copy"
    ALLOCATE = "allocate"
    FREE = "free"  # which waits for the device too
    SETUP = "setup"  # creates or loads something
    BEGIN_CAPTURE = "begin capture"
    END_CAPTURE = "end capture"

    # Operators and ranges of a framework
    OPTIMIZER = "optimizer"
    COMMUNICATION = "communication"
    COMPILING = "compiling"
    COMPILED = "compiled"  # runs what a compiler made
    DATA_LOADING = "data loading"
    BACKWARD = "backward"  # a node of the autograd engine
    PROVIDER_COPY = "provider copy"  # a node that was inserted between two providers
    GPU_OPERATOR = "gpu operator"  # exists only on a GPU

    # Python frames
    AWAITING_RESULTS = "awaiting results"
    SAVING = "saving"  # writes a checkpoint
    GARBAGE_COLLECTION = "garbage collection"
    PROFILER = "profiler"  # the profiler's own work, which holds up the program


PROVIDER_COPIES = ("MemcpyFromHost", "MemcpyToHost")
PROFILER_STALL = "^(Activity Buffer Request|Buffer Flush)$"
ROLE_PATTERNS = {
    Role.GRAPH_LAUNCH: "GraphLaunch",
    Role.LAUNCH: r"Launch(Cooperative)?Kernel|KernelLaunch",
    Role.DEVICE_SYNC: "(Device|Ctx|Thread)Synchronize",
    Role.STREAM_SYNC: "StreamSynchronize",
    Role.EVENT_SYNC: "EventSynchronize",
    Role.POLL: r"^(cu|cuda|hip)(Event|Stream)Query",
    Role.STREAM_WAIT: "StreamWaitEvent",
    Role.BEGIN_CAPTURE: "StreamBeginCapture",
    Role.END_CAPTURE: "StreamEndCapture",
    Role.FREE: "^((cuda|hip)Free|cuMemFree(_v2)?)$",
    Role.ASYNC_COPY: r"^\w+Memcpy\w*Async",
    Role.BLOCKING_COPY: r"^\w+Memcpy",
    Role.ALLOCATE: r"^(cu|cuda|hip)\w*(Malloc|Alloc)",
    Role.SETUP: r"^(cu|cuda|hip)\w*(Free|Create|Load|Launch)",
    Role.DATA_LOADING: "DataLoader",
    Role.BACKWARD: r"^(torch::)?autograd::|^\w+Backward\d*$",
    Role.OPTIMIZER: r"^Optimizer\.",
    Role.COMMUNICATION: r"^(_?c10d\w*::|(nccl|gloo|xccl|hccl|mpi):|record_param_comms\b)",
    Role.COMPILING: r"\(dynamo_timed\)$|^(entire_frame|backend)_compile|^_compile\.compile_inner|^PJRT_Client_Compile",
    Role.COMPILED: r"^Torch-Compiled Region|^CompiledFunction|^## Call CompiledFxGraph|^triton_(poi|red|per|tem)_",
    Role.PROVIDER_COPY: f"^({'|'.join(PROVIDER_COPIES)})$",
    Role.GPU_OPERATOR: "^aten::((cudnn|miopen)_(conv|batch)|_(flash|efficient)_attention)",
    Role.AWAITING_RESULTS: r"\bblock_until_ready$",
    Role.SAVING: (
        r"(torch/serialization|checkpoint/state_dict_saver)\.py\(\d+\): save$"
        r"|safetensors/\w+\.py\(\d+\): save|\.py\(\d+\): (save_pretrained|_?save_checkpoint)$"
    ),
    Role.GARBAGE_COLLECTION: r"^<built-in function collect>$|^Python GC$",
    Role.PROFILER: PROFILER_STALL,
}
"""Searched for in an op's type. The first that matches gives its role."""

SYNC_ROLES = (Role.DEVICE_SYNC, Role.STREAM_SYNC, Role.EVENT_SYNC)
WAITING_ROLES = (*SYNC_ROLES, Role.BLOCKING_COPY)
