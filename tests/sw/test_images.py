import numpy as np
import pytest
from PIL import Image

from hw.spec.errors import UserError
from sw.images import Preprocessing, default_resize, place_image, read_pixels
from sw.layers.ports import Port

PORT = Port("data", "data", (3, 6, 8))
PIXELS = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)
GREY = PIXELS[..., 0]


def saved(tmp_path, image, name="image.png", port=PORT, **options):
    image.save(tmp_path / name, **options)
    return read_pixels([tmp_path / name], port)[0]


def with_palette(pixels):
    """Gives each pixel an entry of its own. Pillow's `quantize` may merge near colours."""
    height, width, _ = pixels.shape
    image = Image.frombytes("P", (width, height), bytes(range(height * width)))
    image.putpalette(pixels.tobytes())
    return image


@pytest.mark.parametrize(
    ("image", "name"),
    [
        (Image.fromarray(PIXELS), "é plain.PNG"),
        (Image.fromarray(PIXELS).convert("RGBA"), "alpha.png"),
        (with_palette(PIXELS), "palette.png"),
        (Image.fromarray(PIXELS).convert("CMYK"), "print.tiff"),
    ],
)
def test_colour_modes(tmp_path, image, name):
    np.testing.assert_array_equal(saved(tmp_path, image, name), PIXELS)


@pytest.mark.parametrize("values", [GREY, GREY.astype(np.uint16) * 257])
@pytest.mark.parametrize("channels", [1, 3])
def test_grey_of_8_and_16_bits(tmp_path, values, channels):
    pixels = saved(tmp_path, Image.fromarray(values), port=Port("x", "x", (channels, 6, 8)))
    np.testing.assert_array_equal(pixels, np.dstack([GREY] * channels))


def test_exif_rotation(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    sideways = Image.fromarray(np.rot90(PIXELS))
    np.testing.assert_array_equal(saved(tmp_path, sideways, exif=exif), PIXELS)


def test_other_sizes_are_scaled_and_centre_cropped():
    wide = np.zeros((60, 400, 3), np.uint8)
    wide[:, 120:280] = (200, 100, 50)
    assert (read_pixels([wide], PORT) == (200, 100, 50)).all()


def test_a_letterbox_keeps_the_whole_frame_between_grey_bars():
    wide = np.full((20, 80, 3), 200, np.uint8)
    (pixels,) = read_pixels([wide], PORT, "letterbox")
    assert pixels[:, :, 0].tolist() == [[level] * 8 for level in (114, 114, 200, 200, 114, 114)]
    assert (read_pixels([wide], PORT, "stretch") == 200).all()
    assert (read_pixels([wide[:1]], PORT, "letterbox") == 200).sum() == 8 * 3


@pytest.mark.parametrize("resize", ["crop", "letterbox", "stretch"])
@pytest.mark.parametrize("size", [(640, 480), (481, 700), (160, 150)])
def test_a_box_maps_back_to_where_it_was_in_the_image(resize, size):
    box = np.array([size[0] // 2 - 40, size[1] // 2 - 9, size[0] // 2 + 7, size[1] // 2 + 50])
    image = Image.new("L", size)
    image.paste(255, tuple(box))
    (pixels,) = read_pixels([image], Port("x", "x", (1, 320, 352)), resize)
    found = Image.fromarray(pixels[..., 0] > 127).getbbox()
    np.testing.assert_allclose(place_image(size, (352, 320), resize).to_image(found), box, atol=1.2)


@pytest.mark.parametrize(
    ("shapes", "resize"),
    [
        ([(1000, 1, 1)], "crop"),
        ([(1,)], "crop"),
        ([(10,), (10,)], "crop"),
        ([(6300, 85)], "letterbox"),
        ([(1, 64, 64)], "letterbox"),
        ([(10,), (10, 4)], "letterbox"),
    ],
)
def test_only_classifiers_crop_by_default(shapes, resize):
    assert default_resize([Port("y", "y", shape) for shape in shapes]) == resize


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (np.float32(GREY / 255), "floating-point"),
        (np.int32(GREY), "32-bit"),
        (np.uint16(GREY), "none above 255"),
    ],
)
def test_tiffs_with_no_clear_white_are_refused(tmp_path, values, cause):
    with pytest.raises(UserError, match=f"scan.tiff.*{cause}"):
        saved(tmp_path, Image.fromarray(values), "scan.tiff")


def test_unreadable_images_are_named(tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "cut.png")
    (tmp_path / "cut.png").write_bytes((tmp_path / "cut.png").read_bytes()[:100])
    (tmp_path / "text.jpg").write_text("not an image")
    for name in ("cut.png", "text.jpg", "missing.png"):
        with pytest.raises(UserError, match=name):
            read_pixels([tmp_path / name], PORT)


def test_float_arrays_are_not_images():
    with pytest.raises(UserError, match="uint8"):
        read_pixels([PIXELS / 255], PORT)


def test_mean_and_std_are_in_rgb_order_also_for_a_bgr_model():
    preprocessing = Preprocessing((10, 20, 30), (1, 2, 4), bgr=True)
    tensor = preprocessing.apply(np.array([[[[11, 24, 42]]]], np.uint8))
    assert tensor.ravel().tolist() == [3, 2, 1]
    assert preprocessing.undo(tensor).ravel().tolist() == [11, 24, 42]


@pytest.mark.parametrize(
    "values", [{"mean": (1, 2)}, {"mean": (300,)}, {"mean": (np.nan,)}, {"std": (1, 0, 1)}]
)
def test_impossible_preprocessing_is_refused(values):
    with pytest.raises(UserError, match=next(iter(values))):
        Preprocessing(**values).for_channels(3)
