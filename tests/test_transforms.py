"""What single transforms make of scalars, floats, pictures and lazy arrays, and how they are saved."""

import json
import pickle
import tracemalloc
from functools import partial

import dask.array
import numpy as np
import pytest
import torch
import zarr
from PIL import Image

import remaplabels as rl
from remaplabels.transforms import serial
from remaplabels.transforms.packed_ids import RGBToIds, SelectLabelChannel

RED = (255, 0, 0)
BLUE = (0, 0, 255)
WHITE = (255, 255, 255)
REGIONS = {"whole": [1, 2], "core": [2]}
EVERY_TRANSFORM = [
    rl.RemapLabels({4: 3, 255: -100}, unmapped=7),
    rl.CastLabelDtype(torch.int16, tolerance=0.1),
    rl.AssertLabelRange(4, ignore_index=255),
    rl.BinarizeLabels(0.5),
    rl.SqueezeLabelChannel(alpha="ignore"),
    rl.AddLabelChannel(1),
    rl.RGBToClassIndex({RED: 3, BLUE: 3}, unknown="nearest"),
    SelectLabelChannel("green", order="bgr"),
    RGBToIds("blue", alpha="ignore"),
    rl.ClassIndexToRGB({255: RED, 0: BLUE}),
    rl.OneHotLabels(3, ignore_index=-1, dtype=np.float32),
    rl.LabelsToRegions(REGIONS),
    rl.RegionsToLabels(REGIONS, threshold=0.5),
    *rl.get_convention("brats2024").to("brats2023").steps[:2],
]


@pytest.mark.parametrize("label", [4, np.int16(4), torch.tensor(4), 4.0], ids=repr)
def test_a_scalar_keeps_its_type(label):
    out = rl.RemapLabels({4: 3})(label)

    assert out == 3
    assert type(out) is type(label)


def test_an_error_about_a_scalar_gives_no_count_or_place():
    with pytest.raises(rl.LabelRangeError, match=r"^label 300 is outside 0\.\.299\n"):
        rl.AssertLabelRange(300)(300)


def floats(*values):
    """The values, repeated until they are enough for a kernel's vector loop."""
    return np.array(values * 40, np.float32)


def test_floats_near_whole_numbers_are_rounded(engine):
    assert rl.AssertLabelRange(5)(floats(3.9999, 1.0000153))[:2].tolist() == [4, 1]
    assert rl.CastLabelDtype(tolerance=0.03)(floats(0.9882, 2.0235, 4.9882))[:3].tolist() == [1, 2, 5]


def test_a_target_that_float32_cannot_hold_stays_exact(engine):
    assert rl.RemapLabels({1: 2**24 + 1})(floats(1))[0].item() == 2**24 + 1


def test_a_fractional_threshold_takes_fractions(engine):
    assert rl.BinarizeLabels(0.5)(floats(0.2, 0.5, 1))[:3].tolist() == [0, 1, 1]


@pytest.mark.parametrize("value", [0.5, 1 / 65535, np.nan, np.inf, 1e30])
def test_a_float_that_is_no_label_is_refused(engine, value):
    for step in rl.CastLabelDtype(tolerance=0.4), rl.BinarizeLabels(128):
        with pytest.raises(rl.LabelFractionError):
            step(floats(0, value))


def remap_and_cast():
    return rl.Compose([rl.RemapLabels({4: 3}), rl.CastLabelDtype()])


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.uint16, torch.uint64, torch.float16], ids=str)
def test_a_tensor_of_an_unusual_dtype_is_remapped(dtype):
    assert remap_and_cast()(torch.tensor([0, 4]).to(dtype)).tolist() == [0, 3]


def test_a_tensor_that_requires_a_gradient_is_remapped():
    assert remap_and_cast()(torch.tensor([4.0], requires_grad=True)).tolist() == [3]


def test_a_tensor_on_the_meta_device_gets_its_dtype_and_shape():
    out = remap_and_cast()(torch.empty(2, 5, dtype=torch.uint8, device="meta"))

    assert out.device.type == "meta"
    assert out.dtype == torch.int64
    assert out.shape == (2, 5)


def test_a_picture_of_one_bit_gives_zeros_and_ones(engine):
    one_bit = Image.fromarray(np.eye(40, dtype=bool))
    for label in one_bit, np.asarray(one_bit):  # whose true bytes are 255
        np.testing.assert_array_equal(rl.CastLabelDtype()(label), np.eye(40))


def test_a_picture_with_a_palette_gives_indices_unless_the_step_reads_colours(engine):
    image = Image.fromarray(np.array([[0, 1]] * 2, np.uint8))
    image.putpalette([*BLUE, *RED])

    assert rl.RemapLabels({1: 5})(image)[0].tolist() == [0, 5]
    assert rl.RGBToClassIndex([RED, BLUE])(image)[0].tolist() == [1, 0]


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ((1, 5, 6), (5, 6)),
        ((5, 6, 1), (5, 6)),
        ((5, 6, 3), (5, 6)),
        ((1, 1, 5, 6), (1, 5, 6)),
        ((8, 1, 5, 6), (8, 5, 6)),
        ((8, 5, 6, 3), (8, 5, 6)),
        ((3, 5, 6), (5, 6)),
        ((4, 5, 6), (4, 5, 6)),
        ((3, 1, 5, 6), (3, 5, 6)),
        ((8, 3, 5, 6), (8, 5, 6)),
        ((5, 3), (5, 3)),
    ],
)
def test_shape_alone_picks_the_axis_to_squeeze(shape, expected):
    assert rl.SqueezeLabelChannel()(np.ones(shape, np.uint8)).shape == expected


@pytest.mark.parametrize("shape", [(1, 5, 6, 3), (1, 5, 6, 1)])
def test_a_shape_with_two_axes_that_could_be_squeezed_is_refused(shape):
    with pytest.raises(rl.LabelShapeError, match="axis=0 or axis=3"):
        rl.SqueezeLabelChannel()(np.ones(shape, np.uint8))


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ((3, 5, 6), (5, 6)),
        ((5, 6, 4), (5, 6)),
        ((8, 3, 5, 6), (8, 5, 6)),
        ((8, 5, 6, 3), (8, 5, 6)),
        ((3, 5, 6, 7), (5, 6, 7)),
    ],
)
def test_shape_alone_picks_the_colour_axis(shape, expected):
    out = rl.RGBToClassIndex([RED, WHITE])(np.full(shape, 255, np.uint8))

    assert out.shape == expected
    assert out.all()


@pytest.mark.parametrize(
    ("shape", "message"), [((3, 8, 3), "channel_axis=0 or channel_axis=2"), ((8, 8), "no axis of 3 or 4")]
)
def test_a_shape_with_two_colour_axes_or_none_is_refused(shape, message):
    with pytest.raises(rl.LabelShapeError, match=message):
        rl.RGBToClassIndex([RED, WHITE])(np.zeros(shape, np.uint8))


@pytest.mark.parametrize(("dtype", "opaque"), [("uint8", 255), ("int8", 127), ("uint16", 255), ("float32", 255)])
@pytest.mark.parametrize("make", [rl.SqueezeLabelChannel, partial(rl.RGBToClassIndex, [(0, 0, 0)])])
def test_a_mask_drawn_in_alpha_is_not_taken_for_empty(engine, make, dtype, opaque):
    label = np.zeros((9, 9, 4), dtype)
    label[:4, :, 3] = opaque
    opaque_rows = label[:2]

    with pytest.raises(rl.LabelShapeError, match="alpha"):
        make()(label)
    assert make(alpha="ignore")(label).shape == (9, 9)
    assert make()(opaque_rows).shape == (2, 9)


@pytest.mark.parametrize(
    "make",
    [
        lambda: rl.RemapLabels({1: 0.5}),
        lambda: rl.RemapLabels({"a": 1}),
        lambda: rl.RemapLabels({1: 2, "1": 3}),
        lambda: rl.RemapLabels({1: 2**64}),
        lambda: rl.RemapLabels({}, unmapped="drop"),
        lambda: rl.RGBToClassIndex([BLUE, RED, BLUE]),
        lambda: rl.RGBToClassIndex([(0, 0, 256)]),
        lambda: rl.CastLabelDtype("complex64"),
        lambda: rl.CastLabelDtype(tolerance=0.5),
        lambda: rl.AssertLabelRange(0),
        lambda: rl.OneHotLabels(300, ignore_index=255),
        lambda: rl.RegionsToLabels({"both": [1, 2]}),
        lambda: rl.Compose([rl.CastLabelDtype]),
    ],
)
def test_mistakes_in_arguments_raise_at_construction(make):
    with pytest.raises((ValueError, TypeError)):
        make()


def test_every_transform_survives_pickle_and_json():
    assert {type(step) for step in EVERY_TRANSFORM} == set(serial.TRANSFORMS.values())
    chain = rl.Compose(EVERY_TRANSFORM)
    assert pickle.loads(pickle.dumps(chain)) == chain
    assert serial.from_data(json.loads(json.dumps(serial.to_data(chain)))) == chain


def test_a_call_does_not_change_the_pickle():
    chain = rl.get_convention("cityscapes").to_train()
    first_step = chain.steps[0]
    pickled_chain = pickle.dumps(chain)
    pickled_step = pickle.dumps(first_step)

    assert chain(np.array([7, 23])).tolist() == [0, 10]
    assert first_step(np.array([7, 23])).tolist() == [0, 10]

    assert pickle.dumps(chain) == pickled_chain
    assert pickle.dumps(first_step) == pickled_step


@pytest.mark.parametrize("source", ["uint8", "float32", ">i2", "bool"])
@pytest.mark.parametrize("crop", [False, True])
def test_memory_is_the_output_and_a_megabyte(engine, source, crop):
    label = np.asfortranarray(np.random.default_rng(0).integers(0, 2, (128, 128, 128)).astype(source))
    if crop:
        label = label[3:, ::2]
    chain = rl.get_convention("brats2021").to_train("uint8")
    chain(label)  # This compiles the kernel.

    tracemalloc.start()
    out = chain(label)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert peak <= out.nbytes + 2**20
    assert out.flags.f_contiguous
    assert np.array_equal(out, label)


def test_a_dask_array_stays_lazy_and_its_errors_are_placed_in_the_whole(tmp_path):
    stored = zarr.open(str(tmp_path / "a.zarr"), mode="w", shape=(40, 50, 3), chunks=(3, 20, 1), dtype="uint8")
    stored[20:, 7] = 255
    chain = rl.Compose([rl.get_convention("binary255").to_train(), rl.OneHotLabels(2)])

    lazy = chain(dask.array.from_zarr(stored))

    assert type(lazy) is dask.array.Array
    assert lazy.shape == (2, 40, 50)
    assert lazy.dtype == np.uint8
    np.testing.assert_array_equal(lazy.compute(), chain(stored[:]))

    stored[31, 44] = 9
    with pytest.raises(rl.UnknownLabelError, match=r"label 9 .* first at \(31, 44\)"):
        lazy.compute()


RGBA = np.random.default_rng(0).integers(0, 256, (9, 70, 4))
WIDE_DTYPES = ["uint16", "int16", "int64", "float32"]


def with_channels_at(axis, picture, dtype):
    return np.moveaxis(picture, -1, axis).astype(dtype, order="C")


@pytest.mark.parametrize(
    ("dtype", "expected_dtype"),
    [("uint8", "uint8"), ("uint16", "int32"), ("int16", "int32"), ("int64", "int32"), ("float32", "int32")],
)
@pytest.mark.parametrize("axis", [0, -1])
def test_a_channel_is_selected_by_its_name(engine, dtype, expected_dtype, axis):
    label = with_channels_at(axis, RGBA, dtype)

    for index, channel in enumerate(["red", "green", "blue", "alpha"]):
        out = SelectLabelChannel(channel)(label)
        assert out.dtype == expected_dtype
        assert np.array_equal(out, RGBA[..., index])
    np.testing.assert_array_equal(SelectLabelChannel("red", order="bgr")(label), RGBA[..., 2])


@pytest.mark.parametrize(
    ("lowest", "order", "weights"),
    [("red", "rgb", [1, 256, 65536]), ("blue", "rgb", [65536, 256, 1]), ("red", "bgr", [65536, 256, 1])],
)
@pytest.mark.parametrize("dtype", ["uint8", *WIDE_DTYPES])
@pytest.mark.parametrize("axis", [0, -1])
def test_three_channels_are_the_bytes_of_an_id(engine, lowest, order, weights, dtype, axis):
    out = RGBToIds(lowest, order=order, alpha="ignore")(with_channels_at(axis, RGBA, dtype))

    assert out.dtype == "int32"
    assert np.array_equal(out, RGBA[..., :3] @ weights)


@pytest.mark.parametrize("dtype", WIDE_DTYPES)
@pytest.mark.parametrize("axis", [0, -1])
def test_a_channel_of_more_than_8_bits_can_be_selected_but_is_no_byte_of_an_id(engine, dtype, axis):
    label = with_channels_at(axis, RGBA * 100, dtype)

    np.testing.assert_array_equal(SelectLabelChannel("blue")(label), RGBA[..., 2] * 100)
    with pytest.raises(rl.LabelShapeError, match=r"(?s)outside 0\.\.255.*8 bits"):
        RGBToIds("red", alpha="ignore")(label)


IDS_300_AND_9000 = np.tile(np.uint8([[0, 1, 44], [0, 35, 40]]), (50, 40, 1))  # with blue as the lowest byte


def test_numbers_in_a_colour_picture_are_checked():
    with pytest.raises(rl.LabelRangeError, match=r"label 9000 is outside 0\.\.300 \(2,000 pixels, first at \(0, 1\)"):
        rl.Compose([RGBToIds("blue"), rl.AssertLabelRange(301)])(IDS_300_AND_9000)
    with pytest.raises(rl.LabelRangeError, match="label 35 is outside"):
        rl.Compose([SelectLabelChannel("green"), rl.AssertLabelRange(2)])(IDS_300_AND_9000)


def test_a_channel_that_is_not_there_cannot_be_selected():
    with pytest.raises(rl.LabelShapeError, match="no alpha"):
        SelectLabelChannel("alpha")(IDS_300_AND_9000)
    with pytest.raises(rl.LabelShapeError, match="no axis of 3 or 4"):
        SelectLabelChannel("red")(IDS_300_AND_9000[..., 0])


def test_ids_are_not_read_from_transparent_pixels():
    with pytest.raises(rl.LabelShapeError, match="not opaque"):
        RGBToIds("red")(np.zeros((5, 5, 4), np.uint8))
