"""The script behind `proftui record MODEL.onnx`: it runs a model until the hook has recorded it, and stops it."""

from __future__ import annotations

import sys
from typing import Any

_TYPES = {"float": "float32", "double": "float64"}


def main(model: str, shapes: dict[str, list[int]], inputs: str | None, providers: list[str]) -> None:
    try:
        import numpy
        import onnxruntime
    except ImportError as error:
        sys.exit(f"proftui: {sys.executable} has no {error.name}; name a Python that has it with --python")

    chosen = [_provider(name, onnxruntime.get_available_providers()) for name in providers]
    try:
        session = onnxruntime.InferenceSession(model, providers=chosen or ["CPUExecutionProvider"])
    except Exception as error:
        sys.exit(f"proftui: {model}: ONNX Runtime cannot load it: {error}")
    for provider in set(chosen) - set(session.get_providers()):
        sys.exit(f"proftui: {provider} did not start; see ONNX Runtime's message above")

    try:
        feed = dict(numpy.load(inputs)) if inputs else {}
    except (OSError, TypeError, ValueError) as error:
        sys.exit(f"proftui: --inputs: cannot read {inputs} ({error}); save the arrays with numpy.savez")
    names = [each.name for each in session.get_inputs()]
    for name in {*shapes, *feed} - set(names):
        sys.exit(f"proftui: the model has no input {name!r}; its inputs are {', '.join(names)}")
    # A dimension with a name has one size in all inputs.
    sizes = {}
    for each in session.get_inputs():
        given = feed[each.name].shape if each.name in feed else shapes.get(each.name, ())
        sizes.update({name: size for name, size in zip(each.shape, given) if isinstance(name, str)})
    for each in session.get_inputs():
        if each.name not in feed:
            feed[each.name] = _generate(numpy, each, shapes.get(each.name) or _default_shape(each, sizes))

    try:
        while True:
            session.run(None, feed)
    except Exception as error:
        sys.exit(f"proftui: {model}: the run failed: {error}\nGive its inputs' sizes with --shape, or use --inputs.")


def _provider(name: str, available: list[str]) -> str:
    for each in available:
        if each.lower() in (name.lower(), f"{name.lower()}executionprovider"):
            return each
    sys.exit(f"proftui: this ONNX Runtime has no provider {name!r}; choose from {', '.join(available)}")


def _default_shape(argument: Any, sizes: dict[str, int]) -> list[int]:
    shape = [size if isinstance(size, int) else sizes.get(size, 1) for size in argument.shape]
    if any(not isinstance(size, int) and size not in sizes for size in argument.shape):
        written = f"{argument.name}={'x'.join(map(str, shape))}"
        print(f"proftui: taking 1 for each free dimension: --shape {written}", file=sys.stderr)
    return shape


def _generate(numpy: Any, argument: Any, shape: list[int]) -> Any:
    """Make an input. Integers may be indices, so they are 0; a mask is all ones."""
    kind = argument.type.removeprefix("tensor(").removesuffix(")")
    try:
        dtype = numpy.dtype(_TYPES.get(kind, kind))
    except TypeError:
        sys.exit(f"proftui: cannot make up {argument.name!r}, a {argument.type}; give it with --inputs")
    if "mask" in argument.name.lower():
        return numpy.ones(shape, dtype)
    if dtype.kind == "f":
        return numpy.asarray(numpy.random.default_rng(0).random(shape), dtype)
    return numpy.zeros(shape, dtype)
