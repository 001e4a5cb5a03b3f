"""Masked arrays and xarray: what is missing stays missing."""

import dask.array
import numpy as np
import pytest
import rasterio
import rioxarray
import xarray as xr

import remaplabels as rl

BRATS = rl.get_convention("brats2021")
BINARY = rl.get_convention("binary255")
COVER = rl.get_convention("esa_worldcover")
RUN_LENGTH = 40


def eagerly(step, label):
    return step(label)


def through_dask(step, label):
    return step(dask.array.from_array(label, chunks=(1, RUN_LENGTH), asarray=False)).compute()


@pytest.fixture(params=[eagerly, through_dask], ids=["eager", "dask"])
def run(request):
    return request.param


def rows(values, dtype="uint8"):
    """Two equal rows, with a run of each value."""
    return np.tile(np.array(values, dtype).repeat(RUN_LENGTH), (2, 1))


def values_of_runs(label):
    return label[0, ::RUN_LENGTH].tolist()


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        (rl.RemapLabels({4: 3}), [0, 3, 255]),
        (rl.RemapLabels({4: 3, 255: -100}), [0, 3, -100]),
        (rl.RemapLabels({0: 0, 4: 3}, unmapped="error"), [0, 3, 255]),
        (rl.RemapLabels({4: 1}, unmapped=0), [0, 1, 255]),
        (rl.AssertLabelRange(5), [0, 4, 255]),
        (rl.BinarizeLabels(1), [0, 1, 255]),
        (rl.CastLabelDtype("int8"), [0, 4, -100]),
        (BRATS.to_train(), [0, 3, 255]),
        (BRATS.to_train(ignore_index=-1), [0, 3, -1]),
    ],
)
def test_the_fill_value_follows_and_is_never_a_class(run, step, expected):
    label = np.ma.masked_equal(rows([0, 4, 255]), 255)

    out = run(step, label)

    assert values_of_runs(out.filled()) == expected
    assert values_of_runs(out.data) == expected
    assert np.array_equal(out.mask, label.mask)
    assert label.data[0, -1] == 255


def test_a_fill_value_that_is_a_class_is_replaced():
    assert BINARY.to_train()(np.ma.masked_equal(np.uint8([0, 255]), 255)).fill_value == 255
    assert BRATS.to_train()(np.ma.masked_equal(np.uint8([0, 4]), 0)).filled().tolist() == [255, 3]


def test_a_fill_value_that_does_not_fit_is_replaced():
    label = np.ma.MaskedArray(np.uint8([4, 4]), mask=[0, 1])  # NumPy's default is 999999.

    assert rl.RemapLabels({4: 3})(label).filled().tolist() == [3, 255]


def test_what_is_masked_is_not_judged(run):
    floats = np.ma.masked_invalid(rows([np.nan, 4, np.inf], "float32"))
    all_masked = np.ma.MaskedArray(rows([9]), mask=True)

    assert values_of_runs(run(BRATS.to_train(), floats).filled()) == [255, 3, 255]
    assert run(BRATS.to_train(), all_masked).mask.all()


def test_what_is_masked_is_not_counted(run):
    label = np.ma.MaskedArray(rows([9, 9, 0]), mask=rows([1, 0, 0], bool))[:1]

    with pytest.raises(rl.UnknownLabelError, match=r"label 9 .*\(40 pixels, first at \(0, 40\)\)"):
        run(BRATS.to_train(), label)


def test_a_lone_masked_pixel_stays_masked():
    assert BRATS.to_train()(np.ma.masked) is np.ma.masked


def test_a_mask_follows_the_axes():
    label = np.ma.masked_equal(np.uint8([[0, 4, 99]]), 99)
    regions = BRATS.to_regions()(label)
    assert regions.mask[:, 0].tolist() == [[False, False, True]] * 3
    assert regions.fill_value == 255
    assert BRATS.from_regions()(regions).tolist() == [[0, 4, None]]
    assert BRATS.to_regions(valid_channel=True)(label).filled()[-1].tolist() == [[1, 1, 0]]
    assert BRATS.to_regions(ignore_channel=True)(label).filled()[:, 0, -1].tolist() == [0, 0, 0, 1]


def test_a_colour_is_masked_where_all_its_bands_are_no_data():
    colors = np.uint8([[(255, 0, 0), (0, 0, 0), (0, 9, 255)]] * 2)
    decode = rl.RGBToClassIndex([(255, 0, 0), (0, 0, 255)], unknown="nearest")
    assert decode(np.ma.masked_equal(colors, 0))[0].tolist() == [0, None, 1]
    assert decode(np.ma.MaskedArray(colors, colors == 9))[0].tolist() == [0, 0, None]


def raster(folder, values, *, no_data, chunks=None, masked=False):
    """Write a GeoTIFF of six equal rows and open it. ``values`` is a row, or a row for each band."""
    bands = np.atleast_2d(np.uint8(values))[:, None].repeat(6, axis=1)
    count, height, width = bands.shape
    path = folder / "a.tif"
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 4e6)}
    with rasterio.open(path, "w", "GTiff", width, height, count, dtype="uint8", nodata=no_data, **place) as file:
        file.write(bands)
    return rioxarray.open_rasterio(path, chunks=chunks, masked=masked)


@pytest.mark.parametrize("chunks", [None, 2])
@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize("no_data", [0, 7])
def test_a_raster_keeps_its_place_and_its_no_data(tmp_path, chunks, masked, no_data):
    given = raster(tmp_path, [10, 20, no_data], no_data=no_data, chunks=chunks, masked=masked)

    out = COVER.to_train("int16", ignore_index=-1)(given)
    out.rio.to_raster(tmp_path / "b.tif")

    assert out.dims == given.dims
    assert out.chunks == given.chunks
    assert out.rio.nodata == -1
    with rasterio.open(tmp_path / "b.tif") as file:
        assert file.crs == given.rio.crs
        assert file.transform == given.rio.transform()
        assert file.read(1, masked=True)[0].tolist() == [0, 1, None]


def test_a_no_data_value_that_is_a_class_loses_its_tag(tmp_path):
    out = BINARY.to_train()(raster(tmp_path, [[0, 255]] * 3, no_data=0))

    assert out.dims == ("y", "x")
    assert out[0].values.tolist() == [0, 1]
    assert out.rio.nodata is None


def test_no_data_is_in_no_one_hot_channel_and_loses_its_tag(tmp_path):
    band = raster(tmp_path, [0, 1, 255], no_data=255)[0]

    out = rl.OneHotLabels(2)(band)

    assert out[:, 0].values.tolist() == [[1, 0, 0], [0, 1, 0]]
    assert out.rio.nodata is None


def test_a_lazy_raster_is_not_computed_until_asked_and_its_error_names_the_file(tmp_path):
    lazy = COVER.to_train()(raster(tmp_path, [10, 11], no_data=0, chunks=2))

    with pytest.raises(rl.UnknownLabelError, match=r"label 11 .*a\.tif"):
        lazy.compute()


def all_white(shape, dims):
    return xr.DataArray(np.full(shape, 255, np.uint8), dims=dims)


def test_the_names_of_dimensions_say_which_are_channels():
    chain = BINARY.to_train()

    assert chain(all_white((3, 5, 6), ("time", "y", "x"))).dims == ("time", "y", "x")
    assert chain(all_white((4, 5, 3), ("band", "y", "x"))).shape == (5, 3)


def test_only_the_named_variable_of_a_dataset_changes():
    years = all_white((3, 5, 6), ("time", "y", "x"))

    out = rl.OnKeys("mask", BINARY.to_train())(xr.Dataset({"mask": years, "image": years}))

    assert type(out) is xr.Dataset
    assert int(out["mask"].max()) == 1
    assert int(out["image"].max()) == 255
