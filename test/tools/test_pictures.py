"""Pictures go into `resize-run` and come out of it, in the layout that the model implies."""

import struct
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import mlir_resize
from resize_tools.run import pictures
from resize_tools.run.main import main
from resize_tools.run.models import Input
from support.arrays import random_array

RGB = random_array((5, 7, 3), "uint8")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(RGB).save("photo.png")


def read(path, shape, dtype="uint8"):
    return pictures.read(path, Input("x", shape, np.dtype(dtype)))


def test_from_a_picture_through_a_saved_model_to_a_picture(examples):
    assert (
        main(
            [
                str(examples / "enlarge.onnx"),
                "-i",
                "photo.png",
                "--save-vmfb",
                "m.vmfb",
                "-o",
                "y.npy",
            ]
        )
        == 0
    )
    assert main(["m.vmfb", "-i", "image=photo.png", "-o", "larger.PNG"]) == 0
    assert (np.asarray(Image.open("larger.PNG")) == np.load("y.npy")[0]).all()
    assert Image.open("larger.PNG").size == (28, 20)


@pytest.mark.quick
def test_the_layout_and_the_type_follow_the_model():
    assert (read("photo.png", (1, "h", "w", 3)) == RGB[None]).all()
    np.testing.assert_allclose(read("photo.png", (3, 5, 7), "f4"), RGB.transpose(2, 0, 1) / 255)
    assert (read("photo.png", ("h", "w")) == np.asarray(Image.fromarray(RGB).convert("L"))).all()
    assert (read("photo.png", ("n", 4, "h", "w"))[0, 3] == 255).all()


@pytest.mark.quick
def test_pictures_as_cameras_and_editors_save_them():
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(RGB)).save("turned.png", exif=exif)
    Image.fromarray(RGB).convert("RGBA").save("alpha.png")
    Image.fromarray(RGB).quantize(256).save("palette.png")
    for name in ("turned.png", "alpha.png", "palette.png"):
        assert (read(name, ("h", "w", 3)) == RGB).all(), name
    Image.fromarray(RGB[..., 0] * np.uint16(257)).save("deep.png")
    assert (read("deep.png", ("h", "w")) == RGB[..., 0]).all()


@pytest.mark.quick
def test_what_each_kind_of_output_becomes(tmp_path):
    def written(array):
        (tmp_path / "y.png").write_bytes(pictures.encoded("y.png", array))
        return np.asarray(Image.open("y.png"))

    assert (written(RGB.transpose(2, 0, 1)[None] / np.float32(255)) == RGB).all()
    assert (written(RGB[None, ..., 0].astype("i8") * 2) == RGB[..., 0].astype(int) * 2).all()
    assert (written(RGB[..., 0] > 99) == 255 * (RGB[..., 0] > 99)).all()
    with pytest.warns(mlir_resize.ResizeWarning, match="100.0% of the values .* are clipped"):
        assert (written(np.full((5, 7), 2.0)) == 255).all()


@pytest.mark.quick
@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ((1, 3, 5, 3), "could have its channels first or last"),
        ((1, 2, 5, 7), "is no single picture"),
        ((2, 3, 5, 7), "is no single picture"),
        ((35,), "is no single picture"),
    ],
)
def test_a_shape_that_is_no_one_picture(shape, message):
    with pytest.raises(mlir_resize.ResizeError, match=message):
        read("photo.png", shape)
    with pytest.raises(mlir_resize.ResizeError, match=message):
        pictures.encoded("y.png", np.zeros(shape))


@pytest.mark.quick
def test_a_picture_of_another_size_or_a_damaged_one(examples, tmp_path, capsys):
    (tmp_path / "torn.png").write_bytes((tmp_path / "photo.png").read_bytes()[:60])
    for name, message in [("photo.png", "holds 1x3x5x7"), ("torn.png", "as a picture")]:
        assert main([str(examples / "decoder.onnx"), "-i", name]) == 1
        assert message in capsys.readouterr().err


def test_colour_of_16_bits_is_not_narrowed_unsaid():
    import cv2

    levels = random_array((5, 7, 3), "uint16")
    for path in ("deep.png", "deep.tif", "deep.ppm"):
        cv2.imwrite(path, levels)
        with pytest.warns(mlir_resize.ResizeWarning, match="8 of the 16 bits"):
            read(path, (5, 7, 3), "uint16")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("path", "dtype", "channels"),
    [
        ("y.pgm", "uint16", 1),
        ("y.png", "uint16", 1),
        ("y.webp", "uint8", 1),
        ("y.webp", "uint8", 4),
    ],
)
def test_what_is_written_is_read_back_to_the_bit(path, dtype, channels):
    levels = random_array((1, channels, 5, 7), dtype)
    Path(path).write_bytes(pictures.encoded(path, levels))
    np.testing.assert_array_equal(read(path, levels.shape, dtype), levels)


def test_a_lossy_format_says_so_of_integers():
    with pytest.warns(mlir_resize.ResizeWarning, match="changes some of its numbers"):
        pictures.encoded("labels.jpg", RGB)


def grey_tiff(bits, black_is_zero, data, width):
    """Pillow cannot write these, so this is the least that a TIFF holds."""
    tags = {
        256: width,
        257: 1,
        258: bits,
        259: 1,
        262: black_is_zero,
        273: 8,
        278: 1,
        279: len(data),
    }
    entries = b"".join(struct.pack("<HHII", tag, 3, 1, number) for tag, number in tags.items())
    head = b"II*\0" + struct.pack("<I", 8 + len(data))
    Path("x.tif").write_bytes(head + data + struct.pack("<H", len(tags)) + entries + bytes(4))
    return "x.tif"


@pytest.mark.quick
@pytest.mark.parametrize(
    ("bits", "black_is_zero", "data", "levels"),
    [
        (12, 1, bytes([0xFF, 0xF0, 0x00, 0x80, 0x00, 0x01]), [4095, 0, 2048, 1]),
        (16, 0, struct.pack("<HH", 0, 65000), [65535, 535]),
        (8, 0, bytes([0, 200]), [255, 55]),
    ],
)
def test_a_tiff_keeps_its_own_white(bits, black_is_zero, data, levels):
    path, shares = grey_tiff(bits, black_is_zero, data, len(levels)), np.divide(levels, 2**bits - 1)
    assert read(path, ("h", "w"), "uint16").tolist() == [levels]
    np.testing.assert_allclose(read(path, ("h", "w"), "f4"), [shares], 1e-6)
    np.testing.assert_array_equal(read(path, ("h", "w")), [np.rint(shares * 255)])
    np.testing.assert_allclose(read(path, (4, "h", "w"), "f4")[2:, 0], [shares, shares**0], 1e-6)


@pytest.mark.quick
@pytest.mark.parametrize("path", ["labels.png", "labels.tif", "labels.bmp"])
def test_a_palette_picture_of_labels_keeps_them(path):
    picture = Image.frombytes("P", (2, 2), bytes([0, 1, 2, 3]))
    picture.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0, 128, 128, 0])
    picture.save(path)
    for dtype in ("uint8", "int64"):
        with pytest.warns(mlir_resize.ResizeWarning, match="palette.*colours' numbers"):
            assert read(path, (1, 1, "h", "w"), dtype).ravel().tolist() == [0, 1, 2, 3]
    with pytest.warns(mlir_resize.ResizeWarning, match="palette.*colours' brightness"):
        assert read(path, ("h", "w"), "f4")[1, 1] == pytest.approx(113 / 255)


@pytest.mark.quick
def test_dropped_alpha_gets_a_warning():
    pixels = random_array((5, 7, 4), "uint8")
    for path in ("y.bmp", "y.ppm", "y.jpg", "y.gif"):
        with pytest.warns(mlir_resize.ResizeWarning, match="alpha is dropped"):
            pictures.encoded(path, pixels / 255)
    Image.fromarray(pixels).save("x.png")
    with pytest.warns(mlir_resize.ResizeWarning, match="alpha of x.png is dropped"):
        read("x.png", ("h", "w", 3))


@pytest.mark.quick
def test_a_netpbm_file_is_of_the_kind_that_its_suffix_names():
    assert pictures.encoded("y.ppm", RGB[..., 0]).startswith(b"P6")
    with pytest.raises(mlir_resize.ResizeError, match="no colour"):
        pictures.encoded("y.pgm", RGB)
