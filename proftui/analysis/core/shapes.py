"""Reads an op's `shapes`."""

import orjson

Shape = tuple[int, ...]


def tensor_shapes(shapes: str | None) -> list[Shape]:
    """List the shape of each input, with a list of tensors flattened. What is no tensor has the empty shape."""
    try:
        return _flatten(orjson.loads(shapes or "[]"))
    except orjson.JSONDecodeError:
        return []


def _flatten(inputs: object) -> list[Shape]:
    shapes: list[Shape] = []
    for each in inputs if isinstance(inputs, list) else ():
        if isinstance(each, list) and all(isinstance(size, int) and size >= 0 for size in each):
            shapes.append(tuple(each))
        else:
            shapes += _flatten(each)
    return shapes
