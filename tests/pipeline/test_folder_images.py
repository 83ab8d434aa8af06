import struct
import zlib

import cv2
import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest

from overflight.sources.capture import BrokenFrame
from overflight.sources.folder import FolderSource
from overflight.sources.images import as_bgr, read_image
from overflight_engines.errors import InputError

COLOUR = np.random.default_rng(0).integers(1, 256, (40, 60, 3), dtype=np.uint8)
GREY = COLOUR[..., 0]


@pytest.mark.parametrize("ending", [".png", ".tif"])
@pytest.mark.parametrize("pixels", [COLOUR, GREY], ids=["colour", "grey"])
@pytest.mark.parametrize("gain", [None, 1, 4, 16, 4095 / 255, 64, 256, 257])
def test_every_depth_gives_the_same_pixels(tmp_path, ending, pixels, gain):
    path = tmp_path / f"a{ending}"
    cv2.imwrite(str(path), np.rint(pixels * float(gain)).astype(np.uint16) if gain else pixels)
    image = read_image(path)
    assert image.dtype == np.uint8 and image.shape == COLOUR.shape
    assert (image == np.atleast_3d(pixels)).all()


def test_dark_12_bit_frames_do_not_flicker(tmp_path):
    frames = [GREY // 8, GREY, GREY // 8]
    for number, frame in enumerate(frames):
        cv2.imwrite(str(tmp_path / f"{number}.png"), frame.astype(np.uint16) * 16)
    for capture, frame in zip(FolderSource(tmp_path, fps=2), frames, strict=True):
        np.testing.assert_array_equal(capture.read()[..., 1], frame)


def test_values_above_the_stated_depth_saturate():
    assert as_bgr(np.array([[16, 4095, 5000]], np.uint16), bits=12)[0, :, 0].tolist() == [1, 255, 255]


@pytest.mark.parametrize(
    "mode, ending", [("RGBA", "png"), ("RGBA", "tif"), ("RGBA", "webp"), ("LA", "png"), ("P", "png")]
)
def test_transparent_pixels_turn_black(tmp_path, mode, ending):
    alpha = np.full(GREY.shape, 255, np.uint8)
    alpha[:, :10] = 0
    picture = PIL.Image.fromarray(np.dstack([COLOUR, alpha]))
    picture = picture.quantize() if mode == "P" else picture.convert(mode)
    picture.save(tmp_path / f"a.{ending}", lossless=True, exact=True)
    image = read_image(tmp_path / f"a.{ending}")
    assert not image[:, :10].any()
    np.testing.assert_array_equal(image[:, 10:, ::-1], np.array(picture.convert("RGBA"))[:, 10:, :3])


def test_opaque_alpha_does_not_count_towards_the_depth():
    pixels = np.dstack([COLOUR.astype(np.uint16) * 16, np.full(GREY.shape, 65535, np.uint16)])
    np.testing.assert_array_equal(as_bgr(pixels), COLOUR)


@pytest.mark.parametrize("ending", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_agrees_with_pillow(tmp_path, ending, orientation):
    path = tmp_path / f"a.{ending}"
    exif = PIL.Image.Exif()
    exif[0x0112] = orientation
    PIL.Image.fromarray(COLOUR).save(path, exif=exif, lossless=True)
    image = read_image(path)
    with PIL.Image.open(path) as picture:
        np.testing.assert_allclose(image[..., ::-1], PIL.ImageOps.exif_transpose(picture), atol=2)
    assert image.flags.c_contiguous


@pytest.mark.parametrize("ending", [".jpg", ".png", ".tif", ".bmp", ".webp", ".ppm"])
@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.99])
def test_cut_short_file_is_named_and_quiet(tmp_path, capfd, ending, share):
    data = cv2.imencode(ending, COLOUR)[1].tobytes()
    path = tmp_path / f"cut{ending}"
    path.write_bytes(data[: int(share * len(data))])
    with pytest.raises(BrokenFrame, match=path.name):
        read_image(path)
    assert capfd.readouterr().err == ""


def test_thumbnail_does_not_make_a_cut_jpeg_look_whole(tmp_path):
    path = tmp_path / "a.jpg"
    PIL.Image.fromarray(COLOUR).save(path, comment=cv2.imencode(".jpg", COLOUR[:8, :8])[1].tobytes())
    # A card that lost power leaves zeros, which decode without complaint.
    path.write_bytes(path.read_bytes()[:-400] + bytes(20_000))
    with pytest.raises(BrokenFrame):
        read_image(path)


def test_data_after_a_whole_jpeg_is_ignored(tmp_path):
    data = cv2.imencode(".jpg", COLOUR)[1]
    (tmp_path / "a.jpg").write_bytes(data.tobytes() + b"maker's trailer \xff\xda")
    np.testing.assert_array_equal(read_image(tmp_path / "a.jpg"), cv2.imdecode(data, cv2.IMREAD_COLOR))


def test_huge_picture_is_refused_from_its_header(tmp_path):
    data = bytearray(cv2.imencode(".png", GREY)[1].tobytes())
    data[16:24] = struct.pack(">II", 13_400, 13_400)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (tmp_path / "a.png").write_bytes(data)
    with pytest.raises(BrokenFrame, match="178 megapixels"):
        read_image(tmp_path / "a.png")


def test_float_picture_is_a_broken_frame(tmp_path):
    cv2.imwrite(str(tmp_path / "a.tif"), GREY.astype(np.float32))
    with pytest.raises(BrokenFrame, match="float32"):
        read_image(tmp_path / "a.tif")


def test_plain_frame_is_not_copied():
    assert np.shares_memory(as_bgr(COLOUR), COLOUR)


@pytest.mark.parametrize("array", [COLOUR / 255, COLOUR.transpose(2, 0, 1), COLOUR[None], GREY[0], GREY[:0]])
def test_other_arrays_are_refused(array):
    with pytest.raises(InputError):
        as_bgr(array)
