import json
import pickle
import tracemalloc

import dask.array
import numpy as np
import pytest
import torch
import zarr
from PIL import Image

import remaplabels as rl
from remaplabels.transforms import serial
from remaplabels.transforms.packed_ids import RGBToIds, SelectLabelChannel

RED, BLUE = (255, 0, 0), (0, 0, 255)
REGIONS = {"whole": [1, 2], "core": [2]}
EVERY = [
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


def test_scalars_keep_their_type():
    remap = rl.RemapLabels({4: 3})
    for label in 4, np.int16(4), torch.tensor(4), 4.0:
        assert remap(label) == 3 and type(remap(label)) is type(label)
    with pytest.raises(rl.LabelRangeError, match=r"^label 300 is outside 0\.\.299\n"):
        rl.AssertLabelRange(300)(300)


def test_floats(engine):
    def labels(*values):
        return np.array(values * 40, np.float32)

    assert rl.AssertLabelRange(5)(labels(3.9999, 1.0000153))[:2].tolist() == [4, 1]
    assert rl.CastLabelDtype(tolerance=0.03)(labels(0.9882, 2.0235, 4.9882))[:3].tolist() == [1, 2, 5]
    assert rl.RemapLabels({1: 2**24 + 1})(labels(1))[0].item() == 2**24 + 1
    assert rl.BinarizeLabels(0.5)(labels(0.2, 0.5, 1))[:3].tolist() == [0, 1, 1]
    for value in 0.5, 1 / 65535, np.nan, np.inf, 1e30:
        for step in rl.CastLabelDtype(tolerance=0.4), rl.BinarizeLabels(128):
            with pytest.raises(rl.LabelFractionError):
                step(labels(0, value))


def test_tensors_of_unusual_kinds():
    remap = rl.Compose([rl.RemapLabels({4: 3}), rl.CastLabelDtype()])
    for dtype in torch.bfloat16, torch.uint16, torch.uint64, torch.float16:
        assert remap(torch.tensor([0, 4]).to(dtype)).tolist() == [0, 3]
    assert remap(torch.tensor([4.0], requires_grad=True)).tolist() == [3]
    on_meta = remap(torch.empty(2, 5, dtype=torch.uint8, device="meta"))
    assert (on_meta.device.type, on_meta.dtype, on_meta.shape) == ("meta", torch.int64, (2, 5))


def test_pictures(engine):
    one_bit = Image.fromarray(np.eye(40, dtype=bool))
    for label in one_bit, np.asarray(one_bit):  # whose true bytes are 255
        np.testing.assert_array_equal(rl.CastLabelDtype()(label), np.eye(40))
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
        ((1, 5, 6, 3), None),
        ((1, 5, 6, 1), None),
    ],
)
def test_shape_alone_picks_the_axis_to_squeeze(shape, expected):
    if expected is None:
        with pytest.raises(rl.LabelShapeError, match="axis=0 or axis=3"):
            rl.SqueezeLabelChannel()(np.ones(shape, np.uint8))
    else:
        assert rl.SqueezeLabelChannel()(np.ones(shape, np.uint8)).shape == expected


def test_shape_alone_picks_the_colour_axis():
    decode = rl.RGBToClassIndex([RED, (255, 255, 255)])
    for shape in (3, 5, 6), (5, 6, 4), (8, 3, 5, 6), (8, 5, 6, 3), (3, 5, 6, 7):
        out = decode(np.full(shape, 255, np.uint8))
        assert out.shape == tuple(n for n in shape if n > 4) and out.all()
    with pytest.raises(rl.LabelShapeError, match="channel_axis=0 or channel_axis=2"):
        decode(np.zeros((3, 8, 3), np.uint8))
    with pytest.raises(rl.LabelShapeError, match="no axis of 3 or 4"):
        decode(np.zeros((8, 8), np.uint8))


@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint16", "float32"])
@pytest.mark.parametrize("make", [rl.SqueezeLabelChannel, lambda **k: rl.RGBToClassIndex([(0, 0, 0)], **k)])
def test_a_mask_drawn_in_alpha_is_not_taken_for_empty(engine, make, dtype):
    label = np.zeros((9, 9, 4), dtype)
    label[:4, :, 3] = 127 if dtype == "int8" else 255
    with pytest.raises(rl.LabelShapeError, match="alpha"):
        make()(label)
    assert make(alpha="ignore")(label).shape == (9, 9) and make()(label[:2]).shape == (2, 9)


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
    assert {type(step) for step in EVERY} == set(serial.TRANSFORMS.values())
    chain = rl.Compose(EVERY)
    assert pickle.loads(pickle.dumps(chain)) == chain
    assert serial.from_data(json.loads(json.dumps(serial.to_data(chain)))) == chain


def test_a_call_does_not_change_the_pickle():
    chain = rl.get_convention("cityscapes").to_train()
    before = pickle.dumps(chain), pickle.dumps(chain.steps[0])
    assert chain(np.array([7, 23])).tolist() == chain.steps[0](np.array([7, 23])).tolist() == [0, 10]
    assert (pickle.dumps(chain), pickle.dumps(chain.steps[0])) == before


@pytest.mark.parametrize("source", ["uint8", "float32", ">i2", "bool"])
@pytest.mark.parametrize("crop", [False, True])
def test_memory_is_the_output_and_a_megabyte(engine, source, crop):
    label = np.asfortranarray(np.random.default_rng(0).integers(0, 2, (128, 128, 128)).astype(source))
    label, chain = label[3:, ::2] if crop else label, rl.get_convention("brats2021").to_train("uint8")
    chain(label)
    tracemalloc.start()
    out = chain(label)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak <= out.nbytes + 2**20
    assert out.flags.f_contiguous and np.array_equal(out, label)


def test_a_dask_array_stays_lazy_and_its_errors_are_placed_in_the_whole(tmp_path):
    stored = zarr.open(str(tmp_path / "a.zarr"), mode="w", shape=(40, 50, 3), chunks=(3, 20, 1), dtype="uint8")
    stored[20:, 7] = 255
    chain = rl.Compose([rl.get_convention("binary255").to_train(), rl.OneHotLabels(2)])
    lazy = chain(dask.array.from_zarr(stored))
    assert (type(lazy), lazy.shape, lazy.dtype) == (dask.array.Array, (2, 40, 50), np.uint8)
    np.testing.assert_array_equal(lazy.compute(), chain(stored[:]))
    stored[31, 44] = 9
    with pytest.raises(rl.UnknownLabelError, match=r"label 9 .* first at \(31, 44\)"):
        lazy.compute()


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int16", "int64", "float32"])
@pytest.mark.parametrize("axis", [0, -1])
def test_numbers_in_a_colour_picture(engine, dtype, axis):
    rgba = np.random.default_rng(0).integers(0, 256, (9, 70, 4))
    if dtype != "uint8":
        wide = np.moveaxis(rgba * 100, -1, axis).astype(dtype, order="C")
        np.testing.assert_array_equal(SelectLabelChannel("blue")(wide), rgba[..., 2] * 100)
        with pytest.raises(rl.LabelShapeError, match=r"(?s)outside 0\.\.255.*8 bits"):
            RGBToIds("red", alpha="ignore")(wide)
    label = np.moveaxis(rgba, -1, axis).astype(dtype, order="C")
    for index, channel in enumerate(["red", "green", "blue", "alpha"]):
        out = SelectLabelChannel(channel)(label)
        assert out.dtype == ("uint8" if dtype == "uint8" else "int32") and np.array_equal(out, rgba[..., index])
    np.testing.assert_array_equal(SelectLabelChannel("red", order="bgr")(label), rgba[..., 2])
    for lowest, order, digits in ("red", "rgb", [0, 1, 2]), ("blue", "rgb", [2, 1, 0]), ("red", "bgr", [2, 1, 0]):
        out = RGBToIds(lowest, order=order, alpha="ignore")(label)
        assert out.dtype == "int32" and np.array_equal(out, rgba[..., :3] @ 256 ** np.array(digits))


def test_numbers_in_a_colour_picture_are_checked():
    label = np.tile(np.uint8([[0, 1, 44], [0, 35, 40]]), (50, 40, 1))
    with pytest.raises(rl.LabelRangeError, match=r"label 9000 is outside 0\.\.300 \(2,000 pixels, first at \(0, 1\)"):
        rl.Compose([RGBToIds("blue"), rl.AssertLabelRange(301)])(label)
    with pytest.raises(rl.LabelRangeError, match="label 35 is outside"):
        rl.Compose([SelectLabelChannel("green"), rl.AssertLabelRange(2)])(label)
    with pytest.raises(rl.LabelShapeError, match="no alpha"):
        SelectLabelChannel("alpha")(label)
    with pytest.raises(rl.LabelShapeError, match="not opaque"):
        RGBToIds("red")(np.zeros((5, 5, 4), np.uint8))
    with pytest.raises(rl.LabelShapeError, match="no axis of 3 or 4"):
        SelectLabelChannel("red")(label[..., 0])
