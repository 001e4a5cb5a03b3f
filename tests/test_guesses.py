"""Nothing passes as a label that is only a guess at one."""

import dask.array
import numpy as np
import pytest
import torch

import remaplabels as rl

SITE = rl.Convention(
    "site",
    [rl.Label("background", 0, 0), rl.Label("organ", 1, 1), rl.Label("tumor", 2, 2), rl.Label("unsure", 9)],
    regions={"whole": (1, 2), "core": (2,)},
)


@pytest.mark.parametrize(("dtype", "limit"), [("float16", 2**11), ("float32", 2**24), (">f4", 2**24), ("f8", 2**53)])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_float_that_may_have_been_rounded_is_refused(engine, dtype, limit, sign):
    for step in rl.CastLabelDtype(), rl.RemapLabels({sign * limit: 1}), rl.BinarizeLabels(1):
        assert step(np.full(99, sign * (limit - 1), dtype)).shape == (99,)
        for value in limit + 1, 4 * limit:
            with pytest.raises(rl.LabelDtypeError, match=rf"(?s)too large for float.*99 elements.*{limit:,} on"):
                step(np.full(99, sign * value, dtype))
    assert rl.BinarizeLabels(0.5)(np.full(99, 4 * limit, dtype)).all()  # scores are no ids


def test_bfloat16_rounds_from_256_on():
    assert rl.CastLabelDtype()(torch.tensor([255], dtype=torch.bfloat16)).item() == 255
    with pytest.raises(rl.LabelDtypeError, match=r"value 256 is too large for bfloat16.*first at \(1,\)"):
        rl.CastLabelDtype()(torch.tensor([0, 257], dtype=torch.bfloat16))
    assert rl.BinarizeLabels(0.5)(torch.tensor([999], dtype=torch.bfloat16)).item() == 1


def test_check_and_convert_refuse_a_rounded_id(tmp_path):
    (tmp_path / "in").mkdir()
    np.save(tmp_path / "in/a.npy", np.float32([[0, 484682470]] * 4).repeat(8, 1))
    checked = rl.audit(tmp_path / "in")
    converted = rl.convert(tmp_path / "in", tmp_path / "out", mapping={484682464: 1})
    assert "too large for float32" in str(checked)
    assert "too large for float32" in str(converted)
    assert not (tmp_path / "out/a.npy").exists()


def test_regions_raise_on_an_ignored_pixel_until_told():
    assert SITE.to_regions()([0, 1, 2]).tolist() == [[0, 1, 1], [0, 0, 1]]
    with pytest.raises(rl.UnknownLabelError, match=r"(?s)label 9 is ignored by site.*ignore_channel=True"):
        SITE.to_regions()([0, 9])
    assert SITE.to_regions(valid_channel=True)([0, 2, 9]).tolist() == [[0, 1, 0], [0, 1, 0], [1, 1, 0]]
    assert SITE.to_regions(ignore_channel=True)([0, 2, 9]).tolist() == [[0, 1, 0], [0, 1, 0], [0, 0, 1]]
    assert SITE.to_regions(ignored="background")([0, 2, 9]).tolist() == [[0, 1, 0], [0, 1, 0]]
    with pytest.raises(ValueError, match="pass one of them"):
        SITE.to_regions(valid_channel=True, ignore_channel=True)


@pytest.mark.parametrize("count", [3, 61, 62, 70])
@pytest.mark.parametrize(("ignore", "values"), [(255, [0, 1, 2, 255]), (None, [0, 1, 2, 0])])
def test_the_ignore_channel_is_the_inverse_of_the_valid_one(engine, count, ignore, values):
    label = np.uint8(values * 30)
    regions = [[0, index] for index in range(count)]
    for make, classes in (rl.OneHotLabels, count), (rl.LabelsToRegions, regions):
        expected = make(classes, ignore_index=ignore, valid_channel=True)(label)
        expected[-1] ^= 1
        np.testing.assert_array_equal(make(classes, ignore_index=ignore, ignore_channel=True)(label), expected)


BINARY_CONVENTIONS = ["binary255", "isic", "massachusetts_roads", "inria", "levir_cd", "drive"]


@pytest.mark.parametrize("name", BINARY_CONVENTIONS)
def test_binary_conventions_take_three_equal_channels(name):
    convention = rl.get_convention(name)
    mask = np.eye(8, 9, dtype=np.uint8)
    for axis in 0, -1:
        colors = np.stack([mask * 255] * 3, axis)
        np.testing.assert_array_equal(convention.to_train()(colors), mask)
        np.testing.assert_array_equal(convention.to_train()(np.stack([colors] * 5)), [mask] * 5)


@pytest.mark.parametrize("name", BINARY_CONVENTIONS)
def test_binary_conventions_ask_about_an_axis_of_three_that_may_not_be_channels(name):
    convention = rl.get_convention(name)
    mask = np.eye(8, 9, dtype=np.uint8)
    batch = np.stack([mask, mask[::-1], mask])
    with pytest.raises(rl.LabelShapeError, match='channel_axis="none"'):
        convention.to_train()(batch)
    np.testing.assert_array_equal(convention.to_train(channel_axis="none")(batch), batch)
    with pytest.raises(rl.LabelShapeError, match="channel_axis=0 or channel_axis=2"):
        convention.to_train()(np.zeros((3, 8, 3), np.uint8))


def watched(given, result, **options):
    """Watch a step that turns ``given`` into ``result``, as float32."""
    return rl.AssertNoNewLabels(lambda _: np.float32(result), **options)(np.array(given))


def test_new_labels_are_found_by_the_one_rounding_rule():
    assert watched([0, 2], [0, 2.0004]).shape == (2,)
    assert watched([0, 1.0000153], [0, 1]).shape == (2,)
    assert watched([0, 2], [2.02], tolerance=0.05).shape == (1,)
    for result in 1e-4, 2.02, np.nan:
        with pytest.raises(rl.UnknownLabelError, match="was not in the step's input"):
            watched([0, 2], [result])


def test_a_watched_step_may_not_round_an_id():
    with pytest.raises(rl.UnknownLabelError, match="16777219 rounded to the precision of float32"):
        watched([2**24 + 3], [2**24 + 3])
    with pytest.raises(rl.LabelDtypeError, match="too large for float32"):
        watched([2**24, 2**24 + 1], [2**24, 2**24 + 1])


def test_allowed_padding_must_be_a_whole_number_that_fits_the_dtype():
    pad = rl.AssertNoNewLabels(lambda mask: np.append(mask, np.array(-100).astype(mask.dtype)), allow=-100)
    assert pad(np.int16([1])).tolist() == [1, -100]
    with pytest.raises(rl.LabelDtypeError, match="allow=-100 does not fit uint8"):
        pad(np.uint8([1]))
    with pytest.raises(ValueError, match="whole number"):
        rl.AssertNoNewLabels(abs, allow=0.5)


def test_masked_pixels_are_not_compared():
    label = np.ma.MaskedArray([0, 7], [False, True])
    assert rl.AssertNoNewLabels(lambda mask: np.ma.MaskedArray([0, 9], mask.mask))(label).tolist() == [0, None]
    with pytest.raises(rl.UnknownLabelError, match=r"label 7 .*first at \(1,\)"):
        rl.AssertNoNewLabels(np.asarray)(label)


def test_a_step_on_a_dask_array_can_be_watched():
    assert rl.AssertNoNewLabels(lambda mask: mask[::2])(dask.array.arange(4)).shape == (2,)
