"""Pictures go into `resize-run` and come out of it, in the layout that the model implies."""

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
