"""A model's inputs: from .npy files, from pictures, or seeded random ones."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from mlir_resize import ResizeError
from mlir_resize.importers.foreign import failing_as
from mlir_resize.runtime.signature import fits, show
from resize_core.tables import Array
from resize_tools.run import pictures
from resize_tools.run.models import Input

_MAX_RANDOM_ELEMENTS = 2**31


def gather_inputs(
    inputs: Sequence[Input], given: Sequence[str], dimensions: Mapping[str, int], seed: int
) -> list[Array]:
    """`given` holds `NAME=FILE`, or `FILE` for the next input in order."""
    lengths = dict(dimensions)
    known = list(dict.fromkeys(n for each in inputs for n in each.shape if isinstance(n, str)))
    for name in lengths.keys() - known:
        raise ResizeError(
            f"the model has no dimension {name!r}; it has {', '.join(known) or 'none'}"
        )

    arrays = {}
    for each, path in _assign(inputs, given).items():
        arrays[each] = array = _load(path, each)
        for axis, length in zip(each.shape, array.shape, strict=False):
            # Like onnxruntime, this lets two axes of one name differ in the files that are given.
            if isinstance(axis, str) and dimensions.get(axis, length) != length:
                raise ResizeError(
                    f"{path} makes {axis} {length}, but it is {lengths[axis]} already"
                )
            if isinstance(axis, str):
                lengths.setdefault(axis, length)
    for each in (each for each in inputs if not (each.has_rank or each in arrays)):
        raise ResizeError(f"input {each.name!r} has no shape; give it as an --input")
    if missing := [name for name in known if name not in lengths]:
        flags = " ".join(f"--dim {name}=N" for name in missing)
        raise ResizeError(f"the model has dynamic lengths; give {flags}, or an --input")
    rng = np.random.default_rng(seed)
    return [arrays[each] if each in arrays else _random(each, lengths, rng) for each in inputs]


def _assign(inputs: Sequence[Input], given: Sequence[str]) -> dict[Input, str]:
    by_name, named, unnamed = {each.name: each for each in inputs}, {}, []
    for item in given:
        name, equals, path = item.partition("=")
        if (
            not equals
            or Path(name).suffix.lower() in (".npy", *pictures.SUFFIXES)
            or ("/" in name and name not in by_name)
        ):
            unnamed.append(item)
        elif name not in by_name:
            raise ResizeError(f"the model has no input {name!r}; it has {', '.join(by_name)}")
        elif by_name[name] in named:
            raise ResizeError(f"input {name!r} is given twice")
        else:
            named[by_name[name]] = path
    rest = [each for each in inputs if each not in named]
    if len(unnamed) > len(rest):
        raise ResizeError(f"the model takes {len(inputs)} inputs, but {len(given)} are given")
    return named | dict(zip(rest, unnamed, strict=False))


def read_array(path: str) -> Array:
    with failing_as(f"cannot read {path} as a .npy array"), open(path, "rb") as file:
        array: Array = np.lib.format.read_array(file)
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def _load(path: str, expected: Input) -> Array:
    array = pictures.read(path, expected) if pictures.is_picture(path) else read_array(path)
    # NumPy saves bfloat16 as two bytes of no type.
    if array.dtype == np.dtype("V2") and expected.dtype.name == "bfloat16":
        array = array.view(expected.dtype)
    declared = [None if isinstance(length, str) else length for length in expected.shape]
    if array.dtype != expected.dtype or (expected.has_rank and not fits(array.shape, declared)):
        raise ResizeError(
            f"input {expected.name!r} must be {show(declared)} {expected.dtype}, "
            f"but {path} holds {show(array.shape)} {array.dtype}"
        )
    return array


def _random(each: Input, lengths: Mapping[str, int], rng: np.random.Generator) -> Array:
    shape = [lengths[length] if isinstance(length, str) else length for length in each.shape]
    if math.prod(max(length, 1) for length in shape) > _MAX_RANDOM_ELEMENTS:
        raise ResizeError(
            f"input {each.name!r} would be {show(shape)}, past the limit of "
            f"{_MAX_RANDOM_ELEMENTS} elements for a random input"
        )
    if each.dtype.kind == "b":
        return np.asarray(rng.random(shape) < 0.5)
    if each.dtype.kind in "iu":
        limits = np.iinfo(each.dtype)
        # Wider integers are often sizes or indices, which small values suit.
        low, high = (limits.min, limits.max) if each.dtype.itemsize == 1 else (1, 9)
        return np.asarray(rng.integers(low, high, shape, endpoint=True), each.dtype)
    return np.asarray(rng.standard_normal(shape, np.float32)).astype(each.dtype)
