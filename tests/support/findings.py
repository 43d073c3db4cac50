"""A summary's rows by their ids, and the small traces that the findings' tests start from."""

from tests.conftest import load
from tests.support.builder import A100, Kineto, Ort

HALF_GEMM = "ampere_fp16_s16816gemm_fp16_128x128_tn"
FLOAT_GEMM = "ampere_sgemm_128x64_tn"
LOADER = "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"


class Summary:
    def __init__(self, path, query="", **options):
        self.report = load(path, cache=False, **options)
        self.rows = self.report.view("summary", query).to_dicts()
        # The bottleneck closes every summary, so it is left out here.
        self.ids = [row["id"] for row in self.rows if row["id"] != "bottleneck"]

    def __getitem__(self, id):
        found = [row for row in self.rows if row["id"] == id]
        assert len(found) == 1, self.ids
        return found[0]

    def follow(self, id):
        """Give the one finding with this id, and the rows that Enter opens."""
        return self[id], self.report.view(self[id]["view"], self[id]["query"])


def launch(trace, time, length, name=HALF_GEMM, *, starts=None, op="aten::mm", shapes=None, **options):
    """Add an operator at `time`, whose kernel starts 5 us later unless told otherwise."""
    start = time + 5 if starts is None else starts
    return trace.op(op, time, 4, shapes).kernel(name, start, length, time + 1, **options)


def busy(name=HALF_GEMM, device=A100, **options):
    """Build ten kernels of 1 ms, back to back from 5 us on, all launched at the start."""
    trace = Kineto(device=device)
    for number in range(10):
        launch(trace, 10 * number, 1000, name, starts=5 + 1000 * number, **options)
    return trace


def then(trace, length, name, **options):
    """Add work that follows that of `busy`."""
    return launch(trace, 200, length, name, starts=10_005, **options)


def stalling(host, kind="annotation", name=HALF_GEMM):
    """Build four steps of 10 ms, each of which spends 4 ms in `host`, and then waits for 6 ms of work."""
    trace = Kineto()
    for number in range(4):
        start = 10_000 * number
        trace.step(number, start, 10_000)
        getattr(trace, kind)(host, start + 5, 3980)
        launch(trace, start + 3990, 6000, name).call("cudaStreamSynchronize", start + 3996, 6001)
    return trace


def inference(*nodes, lengths=(1000, 1000, 1000)):
    """Build runs of ONNX Runtime, each shared equally by these pairs of a type and a provider."""
    trace = Ort()
    for number, length in enumerate(lengths):
        start = 10_000 * number + 10
        each = (length - 10) // len(nodes)
        for place, (op_type, provider) in enumerate(nodes):
            trace.node(op_type.lower(), op_type, start + 1 + each * place, each, provider, shapes=[[64, 64]])
        trace.run(start, length)
    return trace
