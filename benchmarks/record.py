"""Records genuine traces on the CPU: `record.py torch|ort OUT`. Runs in the benchmark's own environment."""

import shutil
import sys


def torch_training(out):
    """About 315 MB, with stacks, shapes and memory. The sequence length changes from step to step."""
    import torch

    torch.manual_seed(0)
    torch.set_num_threads(1)
    layer = torch.nn.TransformerEncoderLayer(32, 4, 64, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 4, enable_nested_tensor=False)
    optimizer = torch.optim.AdamW(model.parameters())
    with torch.profiler.profile(record_shapes=True, with_stack=True, profile_memory=True) as profile:
        for step in range(105):
            with torch.profiler.record_function(f"ProfilerStep#{step}"):
                optimizer.zero_grad()
                model(torch.randn(2, 8 + step % 24, 32)).square().mean().backward()
                optimizer.step()
    profile.export_chrome_trace(out)


def ort_inference(out):
    """About 350 MB: a thousand runs of 400 nodes, with a batch size that changes from run to run."""
    import numpy
    import onnx
    import onnxruntime

    widths, body = [16, *([8, 128, 16, 32, 128] * 20)], []
    for block in range(100):
        body += [f"m{block} = MatMul(x{block}, w{block})", f"t{block} = Tanh(m{block})"]
        body += [f"s{block} = Add(m{block}, t{block})", f"x{block + 1} = Softmax(s{block})"]
    header = '<ir_version: 8, opset_import: ["" : 17]> blocks (float[n, 16] x0) => (float[n, 128] x100)'
    model = onnx.parser.parse_model(header + "{" + "\n".join(body) + "}")
    random = numpy.random.default_rng(0)
    for block in range(100):
        weight = random.random(widths[block : block + 2], numpy.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weight, f"w{block}"))
    for place, node in enumerate(model.graph.node):
        node.name = f"/blocks.{place // 4}/{node.op_type}"
    options = onnxruntime.SessionOptions()
    options.enable_profiling, options.profile_file_prefix, options.intra_op_num_threads = True, out, 2
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    for batch in random.integers(1, 200, 1000):
        session.run(None, {"x0": numpy.ones((batch, 16), numpy.float32)})
    shutil.move(session.end_profiling(), out)


if __name__ == "__main__":
    {"torch": torch_training, "ort": ort_inference}[sys.argv[1]](sys.argv[2])
