"""Tables at their limits: the mappings and ranges that steps look values up in, and the tables of classes."""

import json

import numpy as np
import pytest

import remaplabels as rl

INT64_LOWEST = -(2**63)
INT64_HIGHEST = 2**63 - 1
UINT64_HIGHEST = 2**64 - 1


@pytest.mark.parametrize(
    ("dtype", "lowest", "highest", "outside"),
    [
        ("int64", INT64_LOWEST, INT64_HIGHEST, UINT64_HIGHEST),
        ("uint64", 0, UINT64_HIGHEST, -1),
    ],
)
def test_the_extremes_of_a_dtype_are_remapped_beside_a_key_that_it_cannot_hold(engine, dtype, lowest, highest, outside):
    remap = rl.RemapLabels({lowest: 1, highest: 2, outside: 3}, unmapped=9)

    assert remap(np.array([lowest, highest, 7], dtype)).tolist() == [1, 2, 9]


def test_a_large_uint64_can_become_the_negative_number_that_has_the_same_bits(engine):
    chain = rl.Compose([rl.RemapLabels({UINT64_HIGHEST - 1: -2}, unmapped=0), rl.CastLabelDtype("float32")])

    assert chain(np.uint64([UINT64_HIGHEST - 1, 7])).tolist() == [-2, 0]


def test_a_threshold_of_one_makes_every_higher_value_one(engine):
    assert rl.BinarizeLabels(1)(np.uint8([0, 1, 2, 255])).tolist() == [0, 1, 1, 1]


@pytest.mark.parametrize(
    ("ignore", "neighbour"), [(INT64_LOWEST, INT64_LOWEST + 1), (INT64_HIGHEST, INT64_HIGHEST - 1)]
)
def test_an_extreme_of_int64_can_be_the_ignore_value(engine, ignore, neighbour):
    check = rl.AssertLabelRange(2, ignore_index=ignore)

    assert check(np.int64([1, ignore])).tolist() == [1, ignore]
    with pytest.raises(rl.LabelRangeError, match=f"label {neighbour} "):
        check(np.int64([1, neighbour]))


def test_a_negative_ignore_value_lets_nothing_more_through_in_uint64(engine):
    check = rl.AssertLabelRange(2, ignore_index=-1)

    assert check(np.uint64([0, 1])).tolist() == [0, 1]
    with pytest.raises(rl.LabelRangeError, match=f"label {UINT64_HIGHEST} "):
        check(np.uint64([0, UINT64_HIGHEST]))


def test_a_mask_of_booleans_is_checked_like_any_other(engine):
    with pytest.raises(rl.LabelRangeError, match=r"label 1 is outside 0\.\.0"):
        rl.AssertLabelRange(1)(np.array([False, True]))


@pytest.mark.parametrize(
    ("source", "target", "value"),
    [("float32", "float16", 2049), ("int32", "float32", 2**24 + 1), ("float32", "uint32", -1)],
)
def test_a_cast_to_or_from_a_float_refuses_what_it_would_change(engine, source, target, value):
    with pytest.raises(rl.LabelDtypeError, match=f"label {value} does not fit"):
        rl.CastLabelDtype(target)(np.array([1, value], source))


@pytest.mark.parametrize("count", [9, 33])
def test_the_region_whose_bit_needs_a_wider_integer_is_painted(engine, count):
    paint = rl.RegionsToLabels([[value] for value in range(1, count + 1)], axis=0)
    channels = np.zeros((count, 3), np.uint8)
    channels[0, 1] = 1
    channels[-1, 2] = 1

    assert paint(channels).tolist() == [0, 1, count]


def test_channels_are_compared_after_the_step_before_has_made_them_equal(engine):
    chain = rl.Compose([rl.RemapLabels({4: 3}, unmapped="keep"), rl.SqueezeLabelChannel(0)])

    assert chain(np.uint8([[0, 3], [0, 4], [0, 3]])).tolist() == [0, 3]
    with pytest.raises(rl.LabelShapeError):
        chain(np.uint8([[0, 3], [0, 2], [0, 3]]))


def test_a_fractional_threshold_holds_after_another_step(engine):
    chain = rl.Compose([rl.CastLabelDtype("float32"), rl.BinarizeLabels(1.5)])

    assert chain(np.uint8([0, 1, 2])).tolist() == [0, 0, 1]


def test_a_remap_and_a_new_axis_give_one_channel(engine):
    chain = rl.Compose([rl.RemapLabels({4: 3}, unmapped="keep"), rl.AddLabelChannel(0)])

    assert chain(np.uint8([[0, 4]])).tolist() == [[[0, 3]]]


def test_a_step_after_one_hot_works_on_the_channels(engine):
    chain = rl.Compose([rl.OneHotLabels(3, axis=0), rl.RemapLabels({1: 255}, unmapped="keep")])

    assert chain(np.uint8([0, 2])).tolist() == [[255, 0], [0, 0], [0, 255]]


def test_an_error_gives_the_position_in_what_the_failing_step_was_given(engine):
    chain = rl.Compose([rl.AddLabelChannel(0), rl.AssertLabelRange(2)])

    with pytest.raises(rl.LabelRangeError, match=r"label 7 .*first at \(0, 1, 2\)"):
        chain(np.uint8([[0, 0, 0], [0, 0, 7]]))


@pytest.mark.parametrize("train_id", [-1, -100])
def test_a_negative_train_id_means_ignore(train_id, tmp_path):
    path = tmp_path / "classes.csv"
    path.write_text(f"id,name,train_id\n7,road,0\n8,walk,1\n9,license plate,{train_id}\n")

    convention = rl.Convention.from_file(path)

    assert convention.class_names == ("road", "walk")
    assert convention.to_train()([7, 8, 9]).tolist() == [0, 1, 255]


@pytest.mark.parametrize("text", ["rgb(250, 50, 83)", "RGB(250,50,83)"])
def test_a_colour_may_be_spelt_as_in_css(text):
    assert rl.Convention.from_colors({"shed": text}).labels[0].color == (250, 50, 83)


@pytest.mark.parametrize(
    ("name", "words"),
    [(None, "has no name"), (" ", "has no name"), (["car", "van"], "is no name"), ("car\nvan", "is no name")],
)
def test_a_class_needs_one_line_of_text_for_its_name(name, words, tmp_path):
    path = tmp_path / "config.json"
    path.write_text(json.dumps({"id2label": {"0": "road", "1": name}}))

    with pytest.raises(rl.ConventionError, match=words):
        rl.Convention.from_file(path)


@pytest.mark.parametrize(("count", "ignore"), [(255, 255), (256, -100)])
def test_the_ignore_index_is_255_until_that_is_a_class(count, ignore):
    names = [f"class {index}" for index in range(count)]

    assert rl.Convention.from_names([*names, "ignore"]).ignore_index == ignore


def test_a_label_may_have_any_value_of_int64():
    convention = rl.Convention("ids", [rl.Label("low", INT64_LOWEST, 0), rl.Label("high", INT64_HIGHEST, 1)])

    assert convention.to_train()(np.int64([INT64_HIGHEST, INT64_LOWEST])).tolist() == [1, 0]


def test_a_short_range_of_large_values_is_within_the_limit():
    convention = rl.Convention("ids", [rl.Label("road", 0, 0), rl.Label("car", 1, 1, also=((900_000, 900_009),))])

    assert convention.to_train()([0, 900_009]).tolist() == [0, 1]


def test_the_limit_on_ranges_counts_those_of_all_labels():
    labels = [rl.Label("car", 0, 0, also=((100_000, 199_999),)), rl.Label("bus", 1, 1, also=((200_000, 299_999),))]

    with pytest.raises(rl.ConventionError, match="more than 131,072 values"):
        rl.Convention("ids", labels)


@pytest.mark.parametrize(
    ("labels", "options", "words"),
    [
        ([rl.Label("road", INT64_HIGHEST + 1, 0)], {}, "does not fit 64 bits"),
        ([rl.Label("road", INT64_LOWEST - 1, 0)], {}, "does not fit 64 bits"),
        ([rl.Label("road", train_id=0, color=(1, 2, 3))], {}, "has no stored value or colour"),
        ([rl.Label("road", 0, 0)], {"stored": "rgb"}, "has no stored value or colour"),
        ([rl.Label("road", 0, 0), rl.Label("car", 1, 2)], {}, "from 0 with no gap"),
        ([rl.Label("void", 0, None)], {}, "from 0 with no gap"),
        ([rl.Label("road", 0, 0)], {"patterns": "*.png"}, "'patterns' must be a list of text"),
        ([rl.Label("road", 0, 0)], {"aliases": (2026,)}, "'aliases' must be a list of text"),
    ],
)
def test_an_unsound_convention_is_refused_when_it_is_made(labels, options, words):
    with pytest.raises(rl.ConventionError, match=words):
        rl.Convention("mine", labels, **options)
