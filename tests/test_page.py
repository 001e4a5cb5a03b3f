"""The pictures, colour keys and table of classes in the HTML report."""

import base64
import io
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from PIL import Image

import remaplabels as rl
from remaplabels.cli.main import main

pytestmark = pytest.mark.usefixtures("in_a_folder")

BLACK = "000000"
RED = "ff0000"
YELLOW = "ffff00"
CLEAR = ""  # the swatch of pixels that are given no colour
KEY_ROW = re.compile(r'<li><span class="swatch[^>]*?(?:#(\w{6})")?></span><b>(.*?)</b> (.*?)</li>')


class Figure(NamedTuple):
    pixels: np.ndarray
    caption: str
    colors: dict  # by the value as the key writes it
    names: dict

    def color_at(self, row, column):
        return self.pixels[row, column].tobytes().hex()


def bands(*values, dtype="uint8"):
    """A band of 8 columns for each value or colour."""
    return np.stack([np.array(values, dtype).repeat(8, axis=0)] * 16)


def page_of(report):
    report.to_html("page.html")
    return Path("page.html").read_text("utf-8")


def figures_of(report):
    figures = []
    for text in re.findall("<figure>(.*?)</figure>", page_of(report)):
        png = base64.b64decode(re.search('base64,([^"]+)', text)[1])
        rows = KEY_ROW.findall(text)
        figure = Figure(
            pixels=np.asarray(Image.open(io.BytesIO(png))),
            caption=re.search("<figcaption>([^<]*)", text)[1],
            colors={value: color for color, value, _ in rows},
            names={value: name for _, value, name in rows},
        )
        figures.append(figure)
    return figures


def table_of(page):
    """The cells of each row, less the bar."""
    return [re.findall("<t[dh]>([^<]*)</t[dh]>", row) for row in re.findall("<tr>(.*?)</tr>", page)]


def test_a_value_has_one_colour_in_every_picture():
    rl.write_labels("d/a.png", bands(0, 1, 2, 9))
    rl.write_labels("d/b.npy", bands(0, 2, 3, 9, dtype="float32"))

    first, second = figures_of(rl.audit("d", num_classes=4))

    assert first.colors == {"0": BLACK, "1": "00a0ff", "2": "3cc83c", "9": RED}
    assert second.colors == {"0": BLACK, "2": "3cc83c", "3": "c85ae6", "9": RED}
    assert [first.color_at(0, column) for column in (0, 8, 16, 24)] == [BLACK, "00a0ff", "3cc83c", RED]
    assert [second.color_at(0, column) for column in (0, 8, 16, 24)] == [BLACK, "3cc83c", "c85ae6", RED]


def test_a_value_keeps_its_colour_over_an_image():
    rl.write_labels("d/a.png", bands(0, 1, 2, 9))
    rl.write_labels("d/b.png", bands(0, 2, 2, 9))
    rl.write_labels("i/b.png", bands(10, 20, 30, 40))

    alone, over_its_image, sample = figures_of(rl.audit("d", num_classes=3, images="i"))

    assert alone.colors == {"0": BLACK, "1": "00a0ff", "2": "3cc83c", "9": RED}
    assert over_its_image.colors == sample.colors == {"0": CLEAR, "2": "3cc83c", "9": RED}


def test_no_two_values_share_a_colour():
    rl.write_labels("d/a.png", bands(*range(61)))
    (figure,) = figures_of(rl.audit("d", num_classes=60))
    assert len(set(figure.colors.values())) == 61


def test_the_key_names_classes_by_their_stored_values():
    rl.write_labels("d/a.png", bands(7, 26, 77))
    (figure,) = figures_of(rl.audit("d", "cityscapes"))
    assert figure.names == {"7": "road", "26": "car", "77": "bad"}


def test_the_key_names_the_ignore_value():
    rl.write_labels("d/a.png", bands(0, 1, 9, 255))
    (figure,) = figures_of(rl.audit("d", num_classes=2, ignore_index=255))
    assert figure.names == {"0": "", "1": "", "9": "bad", "255": "ignored"}


def test_a_mask_in_colour_keeps_its_colours():
    rl.write_labels("d/a.png", bands((128, 64, 128), (0, 0, 142), (9, 200, 9)))
    (figure,) = figures_of(rl.audit("d", "cityscapes_color"))
    assert figure.names == {"(128, 64, 128)": "road", "(0, 0, 142)": "car", "(9, 200, 9)": "bad"}
    assert figure.color_at(0, 0) == figure.colors["(128, 64, 128)"] == "804080"


def test_a_scan_has_a_note_in_place_of_a_key():
    rl.write_labels("d/a.png", np.random.default_rng(0).integers(0, 256, (64, 64), np.uint8))
    (figure,) = figures_of(rl.audit("d", num_classes=2))
    assert figure.names == {"": "drawn as a photo, with no colour for each value"}


@pytest.mark.parametrize("white", [255, (255, 255, 255)], ids=["grey", "equal channels"])
def test_two_foregrounds_are_drawn_in_two_colours(white):
    rl.write_labels("d/a.png", bands(np.zeros_like(white), np.ones_like(white), white, white))
    report = rl.audit("d", "binary255")

    (figure,) = figures_of(report)

    assert [finding.kind for finding in report.findings] == ["two_foregrounds"]
    assert figure.colors == {"0": BLACK, "255": "00a0ff", "1": "3cc83c"}
    assert [figure.color_at(0, column) for column in (0, 8, 16)] == [BLACK, "3cc83c", "00a0ff"]


def test_a_lone_pixel_of_the_second_foreground_is_shown_and_ringed():
    volume = np.zeros((1000, 1000, 5), np.uint8)
    volume[:500, :, 1] = 255
    volume[701, 301, 3] = 1  # Shrinking takes the even rows and columns.
    rl.write_labels("d/a.nii", volume)

    (figure,) = figures_of(rl.audit("d", "binary255"))

    assert figure.caption == "a.nii, slice 3"
    assert figure.color_at(350, 150) == figure.colors["1"] == "00a0ff"
    assert figure.color_at(350, 167) == YELLOW


def test_markup_in_a_class_name_stays_text():
    Path("classes.csv").write_text("id,name\n0,background\n1,<script>&x\n")
    rl.write_labels("good/a.png", bands(0, 1))
    rl.write_labels("bad/a.png", bands(0, 1, 9))
    with_weights = page_of(rl.audit("good", "classes.csv"))
    with_a_key = page_of(rl.audit("bad", "classes.csv"))
    assert "<td>1 &lt;script&gt;&amp;x</td>" in with_weights
    assert "<b>1</b> &lt;script&gt;&amp;x</li>" in with_a_key
    assert "<script>" not in with_weights + with_a_key


def test_the_table_gives_every_class_its_weights():
    rl.write_labels("d/a.png", bands(0, 0, 0, 2, 255))
    assert main(["check", "d", "--num-classes", "3", "--ignore-index", "255", "--html", "page.html"]) == 0
    assert table_of(Path("page.html").read_text("utf-8")) == [
        ["class", "pixels", "share", "median_frequency", "inverse_frequency", "enet"],
        ["0", "384", "60.00%", "0.6667", "0.4444", "1.751"],
        ["1", "0", "0.00%", "0", "0", "0"],
        ["2", "128", "20.00%", "2", "1.333", "4.184"],
        ["ignored", "128", "20.00%", "", "", ""],
    ]


def test_a_conventions_weights_are_in_class_order():
    rl.write_labels("d/a.png", bands(7, 7, 7, 26))
    rows = table_of(page_of(rl.audit("d", "cityscapes")))
    assert len(rows) == 1 + 19
    assert rows[1][:4] == ["0 road", "384", "75.00%", "0.6667"]
    assert rows[14][:4] == ["13 car", "128", "25.00%", "2"]


def test_the_weights_of_a_dataset_of_samples():
    report = rl.check_dataset([{"label": bands(0, 0, 0, 1)}], num_classes=2)
    assert [row[3] for row in table_of(page_of(report))] == ["median_frequency", "0.6667", "2"]


def test_there_are_no_weights_without_known_classes():
    rl.write_labels("d/a.png", bands(0, 1))
    assert table_of(page_of(rl.audit("d")))[0] == ["class", "pixels", "share"]


def test_there_are_no_weights_beside_an_error():
    rl.write_labels("d/a.png", bands(0, 1, 255))
    report = rl.audit("d", "binary255")
    assert report.class_weights().tolist() == [1.5, 0.75]  # They can be worked out, but not trusted.
    assert table_of(page_of(report))[0] == ["class", "pixels", "share"]
