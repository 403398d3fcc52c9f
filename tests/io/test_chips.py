import numpy as np
import pytest
from PIL import Image

from superclique import find_chips, read_chip
from superclique.errors import EmptyInputError, UnreadableError

MAGNITUDE = np.arange(120, dtype="f4").reshape(10, 12) / 8


def phoenix(native=b""):
    def header(length):
        return (
            f"\n[PhoenixHeaderVer01.04]\nPhoenixHeaderLength= {length:05}\n"
            f"native_header_length= {len(native)}\nNumberOfColumns= 12\nNumberOfRows= 10\n"
            "TargetType= t72_tank\nTargetAz= 10.5\n[EndofPhoenixHeader]\n"
        ).encode()

    return header(len(header(0))) + native + np.stack([MAGNITUDE, -MAGNITUDE]).astype(">f4").tobytes()


@pytest.mark.parametrize("native", [b"", b"native header"])
def test_a_phoenix_file(tmp_path, native):
    (tmp_path / "HB1.015").write_bytes(phoenix(native))
    chip = read_chip(tmp_path / "HB1.015")
    assert (chip.magnitude == MAGNITUDE).all()
    assert (chip.label, chip.pose) == ("t72_tank", 10.5)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (phoenix()[:-40], "10 x 12"),
        (phoenix().replace(b"NumberOfRows", b"Rows"), "NumberOfRows"),
        (b"", "neither"),
    ],
)
def test_a_damaged_file(tmp_path, content, cause):
    (tmp_path / "chip").write_bytes(content)
    with pytest.raises(UnreadableError, match=cause):
        read_chip(tmp_path / "chip")


@pytest.mark.parametrize(
    ("name", "pixels"), [("a.tif", MAGNITUDE), ("a.png", (MAGNITUDE * 4000).astype("u2"))]
)
def test_an_image_keeps_its_depth_and_is_labelled_by_its_folder(tmp_path, name, pixels):
    Image.fromarray(pixels).save(tmp_path / name)
    chip = read_chip(tmp_path / name)
    assert (chip.magnitude == pixels).all()
    assert chip.label == tmp_path.name


def test_only_visible_chips_are_found(tmp_path):
    (tmp_path / "notes.txt").write_text("x")
    (tmp_path / "._a.png").write_text("x")
    with pytest.raises(EmptyInputError):
        find_chips(tmp_path)
    (tmp_path / "HB1.000").write_bytes(phoenix())
    assert find_chips(tmp_path) == [tmp_path / "HB1.000"]


def test_real_phoenix_files(real_data):
    chips = [read_chip(path) for path in find_chips(real_data / "mstar/phoenix")]
    assert [chip.label for chip in chips] == ["bmp2_tank"] * 3 + ["btr70_transport", "slicey", "t72_tank"]
    for chip in chips:
        brightest = np.unravel_index(chip.magnitude.argmax(), chip.magnitude.shape)
        assert np.divide(brightest, chip.magnitude.shape) == pytest.approx(0.5, abs=0.2)
