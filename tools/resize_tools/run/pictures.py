"""Pictures as a model's inputs and outputs, through Pillow. As floats, levels run from 0 to 1."""

import io
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mlir_resize import ResizeError
from mlir_resize.importers.foreign import failing_as, require
from mlir_resize.outcome import warn
from mlir_resize.runtime.signature import show
from resize_core.tables import Array
from resize_tools.run.models import Input

SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".ppm", ".pgm")
_WITH_ALPHA = (".png", ".tif", ".tiff", ".webp")
_LOSSLESS = {"lossless": True, "exact": True}
"""The options that make WebP lossless. The other formats ignore them."""
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
_BITS, _PHOTOMETRIC, _WHITE_IS_ZERO = 258, 262, 0
"""Two tags of TIFF, and a value of the second."""


def is_picture(path: str) -> bool:
    return Path(path).suffix.lower() in SUFFIXES


def _channel_axis(shape: Sequence[int | str], what: str) -> int | None:
    """The channels' axis from the end: −3 if first, −1 if last, and `None` for one plane."""
    ones = [1 if isinstance(length, str) else length for length in shape]
    axes = [axis for axis in (-3, -1) if len(shape) > 2 and shape[axis] in _MODES]
    if not 2 <= len(shape) <= 4 or math.prod(ones[:-3]) != 1 or (len(shape) > 2 and not axes):
        problem = "is no single picture of 1, 3 or 4 channels"
    elif len(axes) > 1:
        problem = "could have its channels first or last"
    else:
        return next(iter(axes), None)
    declared = show([None if isinstance(length, str) else length for length in shape])
    raise ResizeError(f"{what} is {declared}, which {problem}; use a .npy file")


def read(path: str, expected: Input) -> Array:
    """The picture in the layout and type of `expected`. It is not resized."""
    image, operations = (require(f"PIL.{name}", "pictures") for name in ("Image", "ImageOps"))
    axis = _channel_axis(expected.shape, f"input {expected.name!r}")
    channels = int(expected.shape[axis]) if axis else 1
    with failing_as(f"cannot read {path} as a picture"), image.open(path) as opened:
        if _has_deep_colour(opened) and expected.dtype.name not in ("uint8", "bool"):
            warn(f"only 8 of the 16 bits of {path} are read, as it is in colour; use a .npy file")
        is_grey_map = opened.format == "PPM" and opened.mode == "I"
        # Pillow gives the samples of a deep grey TIFF as they are stored.
        tags = opened.tag_v2 if opened.format == "TIFF" and opened.mode.startswith("I;16") else {}
        bits, is_inverted = tags.get(_BITS, (0,))[0], tags.get(_PHOTOMETRIC) == _WHITE_IS_ZERO
        # A camera stores its pixels as the sensor has them, and notes how it was held.
        upright = operations.exif_transpose(opened)
        pixels = _pixels(upright.convert("I;16") if is_grey_map else upright, channels)
        if upright.mode == "P" and channels == 1:
            pixels = _plane_of_palette(upright, pixels, expected, path)
        if channels < 4 and upright.has_transparency_data and _is_translucent(upright):
            warn(f"the alpha of {path} is dropped, since input {expected.name!r} has no 4 channels")
    white, dtype = 2**bits - 1 or np.iinfo(pixels.dtype).max, expected.dtype
    if bits:
        pixels[..., :3] = white - pixels[..., :3] if is_inverted else pixels[..., :3]
        pixels[..., 3:] = white
    if dtype.name == "bool":
        pixels = pixels > white // 2
    elif dtype.kind not in "iu":
        pixels = (pixels / white).astype(dtype)
    elif np.iinfo(dtype).max >= white:
        pixels = pixels.astype(dtype)
    elif dtype == np.uint8:
        pixels = np.rint(pixels / white * 255).astype(dtype)
    else:
        raise ResizeError(
            f"input {expected.name!r} is {dtype}, which does not hold the levels of {path}"
        )
    pixels = np.moveaxis(pixels, -1, axis) if axis else pixels[..., 0]
    return pixels[None] if len(expected.shape) == 4 else pixels


def _plane_of_palette(picture: Any, brightness: Array, expected: Input, path: str) -> Array:
    """Segmentation sets store each label as the number of a colour in a palette."""
    numbers, colours = np.atleast_3d(np.asarray(picture)), np.asarray(picture.convert("RGB"))
    if np.array_equal(numbers, brightness):
        return brightness
    are_labels = expected.dtype.kind in "iu" and bool(np.ptp(colours, axis=-1).any())
    taken, other = ("numbers", "brightness") if are_labels else ("brightness", "numbers")
    warn(
        f"{path} has a palette, and input {expected.name!r} gets its colours' {taken}; for their "
        f"{other}, save those as a grey picture"
    )
    return numbers if are_labels else brightness


def _is_translucent(picture: Any) -> bool:
    return bool(picture.convert("RGBA").getextrema()[3][0] < 255)


def _has_deep_colour(picture: Any) -> bool:
    """Pillow narrows such a picture to 8 bits as it decodes. Only the decoder's options tell."""
    options = [each for tile in picture.tile for each in np.atleast_1d(np.array(tile.args, object))]
    is_deep = any(";16" in each for each in options if isinstance(each, str))
    is_deep |= picture.format == "PPM" and any(isinstance(n, int) and n > 255 for n in options)
    return is_deep and picture.format != "BMP" and not picture.mode.startswith("I")


def _pixels(picture: Any, channels: int) -> Array:
    """Height × width × channels."""
    if picture.mode in ("I", "F"):
        raise ValueError("its levels have 32 bits, and no known white")
    if not picture.mode.startswith("I;16"):
        return np.atleast_3d(np.asarray(picture.convert(_MODES[channels])))
    # Pillow's own conversion would clip 16-bit grey at 255.
    pixels = np.repeat(np.asarray(picture).astype(np.uint16)[..., None], channels, -1)
    pixels[..., 3:] = 2**16 - 1
    return pixels


def encoded(path: str, array: Array) -> bytes:
    image = require("PIL.Image", "pictures")
    axis = _channel_axis(array.shape, f"the output for {path}")
    pixels = _levels(np.moveaxis(array, axis, -1) if axis else array[..., None], path)
    pixels, stream, suffix = (
        pixels.reshape(pixels.shape[-3:]),
        io.BytesIO(),
        Path(path).suffix.lower(),
    )
    with failing_as(f"cannot write {path}"):
        if pixels.dtype == np.uint16 and suffix not in (".png", ".tif", ".tiff", ".pgm"):
            raise ValueError("its format has no levels past 255; use .png")
        if suffix == ".pgm" and pixels.shape[-1] > 1:
            raise ValueError("its format has no colour; use .ppm or .png")
        if pixels.shape[-1] == 4 and suffix not in _WITH_ALPHA:
            warn(f"the alpha is dropped, since the format of {path} has none; .png keeps it")
            pixels = pixels[..., :3]
        picture = image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)
        # Pillow would write grey as PGM under either name.
        picture = picture.convert("RGB") if suffix == ".ppm" else picture
        picture.save(stream, image.registered_extensions()[suffix], **_LOSSLESS)
        is_shallow = pixels.dtype == np.uint8
        saved = _pixels(image.open(stream), pixels.shape[-1]) if is_shallow else pixels
    if array.dtype.kind in "iub" and not np.array_equal(saved, pixels):
        warn(f"the format of {path} changes some of its numbers; .png keeps every bit")
    return stream.getvalue()


def _levels(array: Array, path: str) -> Array:
    if array.dtype.kind in "iu":
        low, high = int(array.min(initial=0)), int(array.max(initial=0))
        if low < 0 or high >= 2**16:
            raise ResizeError(f"{path} cannot hold numbers from {low} to {high}; use a .npy file")
        return array.astype(np.uint8 if high < 256 and array.dtype != np.uint16 else np.uint16)
    levels = np.rint(array.astype(np.float32) * 255)
    if (outside := ~((levels >= 0) & (levels <= 255))).any():
        message = (
            f"{outside.mean():.1%} of the values for {path} are not from 0 to 1, and are clipped"
        )
        warn(message)
    return np.nan_to_num(levels).clip(0, 255).astype(np.uint8)
