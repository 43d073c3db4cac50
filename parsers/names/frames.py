"""The names of Python frames, and whose code they are."""

import re
import sys
from typing import NamedTuple

import polars as pl

BUILT_IN_FRAME = r"^<built-in |^<unknown>"
OBJECT_ADDRESS = r" at 0x[0-9a-fA-F]+>$"
WAITING_FRAME = (
    r": (wait|_wait_for_tstate_lock|join|select|_?poll|_?recv|accept|_worker|_feed|_serve)$"
    r"|^<built-in (method|function) (acquire|sleep|e?poll|select|recv\w*|accept|read|get|wait\w*)\b"
)
"""Python functions in which a thread blocks."""

SOURCE = r"^(?P<file>.+?):(?P<line>\d{1,9}) in (?P<function>.+)$"
"""How proftui writes a place in the user's code."""

FOLDERS_ABOVE = r"^.*[/\\]([^/\\]+[/\\][^/\\]+:\d+ in )"
"""The start of a long path in such a place. The group is what follows: one folder, the file and the line."""

_FRAME = r"^(?<file>.+\.py)\((?<line>\d+)\): (?<function>.+)$"
_INSTALLED = (
    r"(site|dist)-packages/|/lib/python\d|/torchinductor_|/torch/(nn|optim|autograd|utils|_\w+)/|/_proftui_hook/"
)
# PyTorch writes a file's path from the entry of sys.path that holds it, so a library is known only by its name.
_LIBRARIES = """
    PIL accelerate albumentations apex bitsandbytes click cv2 datasets deepspeed diffusers dill einops fairscale
    filelock flash_attn fsspec h5py huggingface_hub hydra joblib lightning lightning_fabric lightning_utilities
    matplotlib megatron mlflow mmcv mmengine monai networkx numba numpy omegaconf onnx onnxruntime pandas peft polars
    pyarrow pydantic pytorch_lightning ray requests rich safetensors scipy sentence_transformers sglang sklearn sympy
    tensorboard tensorboardX timm tokenizers torch torch_geometric torchaudio torchmetrics torchrec torchtitan
    torchvision tqdm transformer_engine transformers triton trl typing_extensions urllib3 vllm wandb xformers yaml zmq
"""


def users_source(names: pl.Series, is_known: pl.Series) -> pl.Series:
    """Write "train.py:41 in collate" for each frame of the user's own code, and null for any other name.

    `is_known` marks the frames that the file itself says are the user's.
    """
    frames = names.str.extract_groups(_FRAME).struct.unnest()
    file = pl.col("file")
    package = file.str.extract(r"^([^/.]*)")
    is_library = package.is_in([*_LIBRARIES.split(), *sys.stdlib_module_names])
    is_installed = file.str.contains(_INSTALLED)
    source = pl.format("{}:{} in {}", "file", "line", "function")
    return frames.select(
        source=pl.when(pl.lit(is_known).fill_null(False) | (~is_library & ~is_installed)).then(source)
    ).to_series()


def is_library_file(path: str) -> bool:
    """Tell by its whole path whether a file is a library's, or code that was generated."""
    return bool(re.search(_INSTALLED, path.replace("\\", "/"))) or path.startswith("<")


class Place(NamedTuple):
    file: str
    line: int


def place_of(source: str | None) -> Place | None:
    """Read "train.py:41 in collate"."""
    match = re.search(SOURCE, source or "")
    return Place(match["file"], int(match["line"])) if match else None


PURPOSE_FRAMES = {
    "optimizer state": r"torch/optim/\w+\.py:",
    "weights": r":(_apply|_?load\w*|from_pretrained|__init__|init_weights?\w*|reset_parameters)$",
    "activations": r":(forward|_call_impl)$",
    "gradients": r"torch/autograd/\w+\.py:|:backward$",
}
"""What memory is for, by a pattern for a frame written as "file:function". The innermost frame that matches decides."""
