"""Masked arrays and xarray: what is missing stays missing."""

import dask.array
import numpy as np
import pytest
import rasterio
import rioxarray
import xarray as xr

import remaplabels as rl

BRATS, COVER = rl.get_convention("brats2021"), rl.get_convention("esa_worldcover")


@pytest.fixture(params=["eager", "dask"])
def run(request):
    if request.param == "eager":
        return lambda step, label: step(label)
    return lambda step, label: step(dask.array.from_array(label, chunks=(1, 40), asarray=False)).compute()


def rows(values, dtype="uint8"):
    return np.tile(np.array(values, dtype).repeat(40), (2, 1))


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
    assert out.filled()[0, ::40].tolist() == out.data[0, ::40].tolist() == expected
    assert np.array_equal(out.mask, label.mask) and label.data[0, -1] == 255


def test_a_fill_value_that_is_a_class_or_does_not_fit_is_replaced():
    assert rl.get_convention("binary255").to_train()(np.ma.masked_equal(np.uint8([0, 255]), 255)).fill_value == 255
    assert BRATS.to_train()(np.ma.masked_equal(np.uint8([0, 4]), 0)).filled().tolist() == [255, 3]
    assert rl.RemapLabels({4: 3})(np.ma.MaskedArray(np.uint8([4, 4]), [0, 1])).filled().tolist() == [3, 255]


def test_what_is_masked_is_not_judged_or_counted(run):
    floats = np.ma.masked_invalid(rows([np.nan, 4, np.inf], "float32"))
    assert run(BRATS.to_train(), floats).filled()[0, ::40].tolist() == [255, 3, 255]
    assert run(BRATS.to_train(), np.ma.MaskedArray(rows([9]), True)).mask.all()
    label = np.ma.MaskedArray(rows([9, 9, 0]), rows([1, 0, 0], bool))[:1]
    with pytest.raises(rl.UnknownLabelError, match=r"label 9 .*\(40 pixels, first at \(0, 40\)\)"):
        run(BRATS.to_train(), label)


def test_a_lone_masked_pixel_stays_masked():
    assert BRATS.to_train()(np.ma.masked) is np.ma.masked


def test_a_mask_follows_the_axes():
    label = np.ma.masked_equal(np.uint8([[0, 4, 99]]), 99)
    regions = BRATS.to_regions()(label)
    assert regions.mask[:, 0].tolist() == [[False, False, True]] * 3 and regions.fill_value == 255
    assert BRATS.from_regions()(regions).tolist() == [[0, 4, None]]
    assert BRATS.to_regions(valid_channel=True)(label).filled()[-1].tolist() == [[1, 1, 0]]
    assert BRATS.to_regions(ignore_channel=True)(label).filled()[:, 0, -1].tolist() == [0, 0, 0, 1]


def test_a_colour_is_masked_where_all_its_bands_are_no_data():
    colors = np.uint8([[(255, 0, 0), (0, 0, 0), (0, 9, 255)]] * 2)
    decode = rl.RGBToClassIndex([(255, 0, 0), (0, 0, 255)], unknown="nearest")
    assert decode(np.ma.masked_equal(colors, 0))[0].tolist() == [0, None, 1]
    assert decode(np.ma.MaskedArray(colors, colors == 9))[0].tolist() == [0, 0, None]


def raster(folder, values, no_data, **options):
    bands = np.atleast_2d(np.uint8(values))[:, None].repeat(6, 1)
    count, height, width = bands.shape
    place = {"dtype": "uint8", "crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 4e6)}
    with rasterio.open(folder / "a.tif", "w", "GTiff", width, height, count, nodata=no_data, **place) as f:
        f.write(bands)
    return rioxarray.open_rasterio(folder / "a.tif", **options)


@pytest.mark.parametrize("chunks", [None, 2])
@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize("no_data", [0, 7])
def test_a_raster_keeps_its_place_and_its_no_data(tmp_path, chunks, masked, no_data):
    given = raster(tmp_path, [10, 20, no_data], no_data, chunks=chunks, masked=masked)
    out = COVER.to_train("int16", ignore_index=-1)(given)
    assert (out.dims, out.chunks, out.rio.nodata) == (given.dims, given.chunks, -1)
    out.rio.to_raster(tmp_path / "b.tif")
    with rasterio.open(tmp_path / "b.tif") as file:
        assert (file.crs, file.transform) == (given.rio.crs, given.rio.transform())
        assert file.read(1, masked=True)[0].tolist() == [0, 1, None]


def test_a_no_data_value_that_is_a_class_loses_its_tag(tmp_path):
    out = rl.get_convention("binary255").to_train()(raster(tmp_path, [[0, 255]] * 3, 0))
    assert (out.dims, out[0].values.tolist(), out.rio.nodata) == (("y", "x"), [0, 1], None)
    one_hot = rl.OneHotLabels(2)(raster(tmp_path, [0, 1, 255], 255)[0])
    assert (one_hot[:, 0].values.tolist(), one_hot.rio.nodata) == ([[1, 0, 0], [0, 1, 0]], None)


def test_a_lazy_raster_is_not_computed_until_asked_and_its_error_names_the_file(tmp_path):
    lazy = COVER.to_train()(raster(tmp_path, [10, 11], 0, chunks=2))
    with pytest.raises(rl.UnknownLabelError, match=r"label 11 .*a\.tif"):
        lazy.compute()


def test_the_names_of_dimensions_say_which_are_channels():
    chain = rl.get_convention("binary255").to_train()
    years = xr.DataArray(np.full((3, 5, 6), 255, np.uint8), dims=("time", "y", "x"))
    assert chain(years).dims == years.dims
    assert chain(xr.DataArray(np.full((4, 5, 3), 255, np.uint8), dims=("band", "y", "x"))).shape == (5, 3)
    out = rl.OnKeys("mask", chain)(xr.Dataset({"mask": years, "image": years}))
    assert (type(out), int(out["mask"].max()), int(out["image"].max())) == (xr.Dataset, 1, 255)
