"""Every transform along every route: the values, the axes and the container."""

from typing import NamedTuple

import numpy as np
import pytest
from routes import ROUTES

import remaplabels as rl
from remaplabels.transforms import serial

BLACK = (0, 0, 0)
RED = (255, 0, 0)
BLUE = (0, 0, 255)
WHITE = (255, 255, 255)
REGIONS = {"whole": [1, 2], "core": [2]}
ROWS = 6
BATCH_SIZE = 3  # A batch of three must not be taken for colours.
BRATS = rl.get_convention("brats2021")
BINARY = rl.get_convention("binary255")


class Row(NamedTuple):
    """Five pixels. Tuples are colours, which a bare array has last, and lists are channels, which it has first."""

    pixels: list
    dtype: str = "uint8"

    def laid_out(self, layout):
        """These pixels, shifted along in each further row, as an array in one of the routes' layouts."""
        channels = np.array(self.pixels, self.dtype).reshape(5, -1).T
        planes = np.stack([np.roll(channels, shift, axis=1) for shift in range(ROWS)], axis=1)
        if layout == "first":
            return planes
        if layout == "volume":
            return np.stack([planes, planes[:, ::-1]], axis=-1)
        pixel = self.pixels[0]
        if isinstance(pixel, int):
            planes = planes[0]
        if layout == "batch":
            return np.stack([np.roll(planes, shift, axis=-1) for shift in range(BATCH_SIZE)])
        if isinstance(pixel, tuple):
            planes = np.moveaxis(planes, 0, -1)
        return np.ascontiguousarray(planes)


LABELS = Row([0, 1, 4, 255, 4])
CLASSES = Row([0, 1, 2, 1, 0])
COLORS = Row([BLACK, RED, BLUE, RED, BLACK])
GREYS = Row([BLACK, WHITE, WHITE, BLACK, WHITE])
BITS = Row([0, 1, 1, 0, 1], "int64")
IN_REGIONS = Row([[0, 0], [1, 0], [1, 1], [1, 0], [0, 0]])
# Each case is a step, the row that it is given, and the row that it returns.
CASES = {
    "swap": (rl.RemapLabels({1: 4, 4: 1}), LABELS, Row([0, 4, 1, 255, 1])),
    "key past the dtype": (rl.RemapLabels({"260": 9, "1": 2}), LABELS, Row([0, 2, 4, 255, 4])),
    "widen": (rl.RemapLabels({255: -100}), LABELS, Row([0, 1, 4, -100, 4], "int16")),
    "unmapped": (rl.RemapLabels({4: 3}, unmapped=9), LABELS, Row([9, 9, 3, 9, 3])),
    "range": (rl.AssertLabelRange(5, ignore_index=255), LABELS, LABELS),
    "cast": (rl.CastLabelDtype("float32"), LABELS, LABELS._replace(dtype="float32")),
    "binarize": (rl.BinarizeLabels(2), LABELS, Row([0, 0, 1, 1, 1])),
    "squeeze": (rl.SqueezeLabelChannel(), GREYS, Row([0, 255, 255, 0, 255])),
    "add": (rl.Compose([rl.SqueezeLabelChannel(), rl.AddLabelChannel()]), GREYS, Row([[0], [255], [255], [0], [255]])),
    "decode": (rl.RGBToClassIndex([BLACK, RED, BLUE]), COLORS, CLASSES),
    "select": (rl.SelectLabelChannel("blue"), COLORS, Row([0, 0, 255, 0, 0])),
    "ids": (rl.RGBToIds("red"), COLORS, Row([0, 255, 255 * 65536, 255, 0], "int32")),
    "paint": (rl.ClassIndexToRGB([BLACK, RED, BLUE]), CLASSES, COLORS),
    "one-hot": (
        rl.OneHotLabels(2, ignore_index=2, ignore_channel=True),
        CLASSES,
        Row([[1, 0, 0], [0, 1, 0], [0, 0, 1], [0, 1, 0], [1, 0, 0]]),
    ),
    "to regions": (rl.LabelsToRegions(REGIONS), CLASSES, IN_REGIONS),
    "from regions": (rl.RegionsToLabels(REGIONS), IN_REGIONS, CLASSES),
    "function": (
        rl.Compose([rl.RemapLabels({4: 3}), lambda label: label, rl.CastLabelDtype("long")]),
        LABELS,
        Row([0, 1, 3, 255, 3], "int64"),
    ),
    "binary255": (BINARY.to_train(), GREYS, BITS),
    "binary255, one channel": (BINARY.to_train(), Row([0, 255, 255, 0, 255]), BITS),
    "isic": (rl.get_convention("isic").to_train(), GREYS, BITS),
    "brats regions": (
        BRATS.to_regions(),
        Row([0, 1, 2, 4, 0]),
        Row([[0, 0, 0], [1, 1, 0], [0, 1, 0], [1, 1, 1], [0, 0, 0]]),
    ),
    "across": (rl.get_convention("brats2024").to("brats2023"), CLASSES, CLASSES),
}


def test_the_table_has_every_transform():
    covered = set()
    for chain, _, _ in CASES.values():
        covered.update(type(step) for step in rl.Compose([chain]).steps)

    assert covered >= set(serial.TRANSFORMS.values())


@pytest.mark.parametrize("route", ROUTES.values(), ids=ROUTES)
@pytest.mark.parametrize(("step", "given", "expected"), CASES.values(), ids=CASES)
def test_values_axes_and_container(route, step, given, expected):
    label = given.laid_out(route.layout)
    expected = expected.laid_out(route.layout)
    if isinstance(step, rl.SqueezeLabelChannel) and route.layout == "first":
        expected = expected[0]  # the one step that removes MONAI's axis

    out = route.run(step, label)

    np.testing.assert_array_equal(out, expected, strict=True)
    np.testing.assert_array_equal(label, given.laid_out(route.layout))


@pytest.mark.parametrize("route", ROUTES.values(), ids=ROUTES)
def test_a_bad_label_is_named(route):
    with pytest.raises((rl.LabelError, RuntimeError)) as caught:
        route.run(BRATS.to_train(), LABELS.laid_out(route.layout))
    error = caught.value.__cause__ or caught.value  # MONAI wraps it
    assert isinstance(error, rl.UnknownLabelError)
    assert "label 255 is not declared" in str(error)
