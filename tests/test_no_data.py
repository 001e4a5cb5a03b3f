"""Pixels that a file marks as no-data, by value, by NaN or by a mask band, never become a class."""

import numpy as np
import pytest
import rasterio
from label_files import raster
from PIL import Image

import remaplabels as rl
from remaplabels.formats.tiff import pixels
from remaplabels.monai import LoadLabeld

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

STORED = np.tile(np.uint8([0, 1, 2, 4]).repeat(20), (70, 1))
CLASSES = np.minimum(STORED, 3)
MISSING = np.zeros(STORED.shape, bool)
MISSING[16:48, 16:] = True
LABELS = [rl.Label("a", 0, 0), rl.Label("b", 1, 1), rl.Label("c", 2, 2), rl.Label("d", 4, 3)]
PLAIN = rl.Convention("plain", LABELS)
WITH_VOID = rl.Convention("with_void", [*LABELS, rl.Label("void", 99)], back=("void",))
GDAL_NODATA_TAG = 42113
TILES = {"tiled": True, "blockxsize": 16, "blockysize": 16}


def by_value(value, dtype, **options):
    labels = STORED.astype(dtype)
    labels[MISSING] = value
    return raster(labels, nodata=value, **options)


def by_mask(overviews=(), **options):
    def add_mask(file):
        file.write_mask(~MISSING)
        file.build_overviews(overviews)

    return raster(np.where(MISSING, np.uint8(77), STORED), then=add_mask, **options)


WAYS = {
    "value.tif": by_value(-9999, "int16"),
    "byte.tif": by_value(200, "uint8"),
    "nan.tif": by_value(np.nan, "float32"),
    "lerc.tif": by_value(np.nan, "float32", compress="lerc"),
    "sparse.tif": by_value(float(np.finfo("float32").min), "float32", sparse_ok=True, **TILES),
    "transparent.png": by_value(200, "uint8", driver="PNG"),
    "mask.tif": by_mask(),
    "mask_and_overviews.tif": by_mask(overviews=[2, 4], **TILES),
    "alpha.tif": raster(np.stack([STORED, ~MISSING * np.uint8(255)], axis=-1), alpha="YES"),
    "mask_beside.tif": by_mask(internal=False),
    "mask_beside.png": by_mask(driver="PNG"),
}


@pytest.fixture(params=WAYS)
def path(request, tmp_path, monkeypatch):
    monkeypatch.setattr(pixels, "BAND_BYTES", 1000)  # so that a mask's bands are not the label's
    path = tmp_path / "src" / request.param
    path.parent.mkdir()
    WAYS[request.param](path)
    with rasterio.open(path) as file:
        np.testing.assert_array_equal(file.read_masks(1) == 0, MISSING)
    return path


def kinds_in(report):
    return [finding.kind for finding in report.findings]


@pytest.mark.parametrize(
    ("chain", "ignore"),
    [
        pytest.param(WITH_VOID.to_train(), 255, id="a void label"),
        pytest.param(PLAIN.to_train(ignore_index=-100), -100, id="ignore_index"),
        pytest.param(PLAIN.to_train("uint8", unmapped="ignore"), 255, id="unmapped is ignored"),
        pytest.param(WITH_VOID.to_train(unmapped=0), 255, id="unmapped is a class"),
    ],
)
def test_to_train_ignores_it_where_there_is_an_ignore_value(path, chain, ignore):
    expected = np.where(MISSING, ignore, CLASSES.astype(int))

    np.testing.assert_array_equal(chain(rl.read_labels(path)), expected)
    np.testing.assert_array_equal(LoadLabeld("label", chain)({"label": path})["label"][0], expected.T)


def test_it_becomes_the_void_label_of_another_convention(path):
    np.testing.assert_array_equal(PLAIN.to(WITH_VOID)(rl.read_labels(path)), np.where(MISSING, 99, STORED))


def test_filled_puts_a_value_in_its_place(path):
    np.testing.assert_array_equal(rl.read_labels(path).filled(-1), np.where(MISSING, -1, STORED.astype(int)))


def test_it_is_in_no_one_hot_channel(path):
    one_hot = rl.Compose([WITH_VOID.to_train(), rl.OneHotLabels(4, ignore_index=255)])(rl.read_labels(path))
    np.testing.assert_array_equal(one_hot.sum(axis=0), ~MISSING)


@pytest.mark.parametrize(
    "chain",
    [
        pytest.param(PLAIN.to_train(), id="to_train"),
        pytest.param(PLAIN.to_train(unmapped=0), id="unmapped is a class"),
        pytest.param(WITH_VOID.to(PLAIN, missing="a"), id="to"),
    ],
)
def test_a_chain_raises_where_there_is_no_ignore_value(path, chain):
    with pytest.raises(rl.LabelError, match=rf"^no-data.*\(2,048 pixels, first at \(16, 16\)\) in .*{path.name}"):
        chain(rl.read_labels(path))


def test_it_fails_a_check_of_the_range(path):
    with pytest.raises(rl.LabelError):
        rl.AssertLabelRange(100)(rl.read_labels(path))


@pytest.mark.parametrize(
    ("expected", "severity"),
    [
        pytest.param({"convention": WITH_VOID}, "warning", id="a void label"),
        pytest.param({"convention": PLAIN}, "error", id="no void label"),
        pytest.param({"num_classes": 5}, "error", id="num_classes"),
    ],
)
def test_check_names_it_and_counts_it_in_no_class(path, expected, severity):
    _, counts = np.unique(STORED[~MISSING], return_counts=True)

    report = rl.audit(path.parent, **expected)

    assert [(finding.kind, finding.severity) for finding in report.findings] == [("no_data", severity)]
    assert report.classes.pop("no-data") == MISSING.sum()
    assert list(report.classes.values()) == counts.tolist()


def test_check_names_it_when_nothing_is_expected(path):
    assert kinds_in(rl.audit(path)) == ["no_data"]


def test_convert_fails_where_there_is_no_ignore_value(path, tmp_path):
    report = rl.convert(path.parent, tmp_path / "dst", from_=PLAIN, to="train")

    assert kinds_in(report) == ["no_data"]
    assert not report.ok
    assert not (tmp_path / "dst" / path.name).exists()


@pytest.mark.parametrize(
    ("from_", "to", "expected"),
    [
        pytest.param(WITH_VOID, "train", np.where(MISSING, 255, CLASSES), id="train"),
        pytest.param(PLAIN, WITH_VOID, np.where(MISSING, 99, STORED), id="another convention"),
    ],
)
def test_convert_sends_it_to_the_ignore_value(path, tmp_path, from_, to, expected):
    report = rl.convert(path.parent, tmp_path / "dst", from_=from_, to=to)

    assert report.findings == []
    with rasterio.open(tmp_path / "dst" / path.name) as out:
        np.testing.assert_array_equal(out.read(1), expected)
        np.testing.assert_array_equal(out.read_masks(1) == 0, MISSING)


def test_a_plain_mapping_keeps_it_marked_or_fails(path, tmp_path):
    report = rl.convert(path.parent, tmp_path / "dst", mapping={4: 3})

    if rl.read_labels(path).dtype.kind == "f":  # No integer is NaN, or -3.4e38.
        assert kinds_in(report) == ["no_data"]
        assert not report.ok
        return
    assert report.findings == []
    with rasterio.open(tmp_path / "dst" / path.name) as out:
        labels = out.read(1, masked=True)
    np.testing.assert_array_equal(labels.mask, MISSING)
    np.testing.assert_array_equal(labels.compressed(), CLASSES[~MISSING])


def test_a_remap_of_a_file_with_a_mask_band_is_masked_and_is_written_so(tmp_path):
    by_mask()(tmp_path / "a.tif")
    file = rl.read_labels(tmp_path / "a.tif")

    labels = rl.RemapLabels({4: 3})(file)
    rl.write_labels(tmp_path / "b.tif", labels, like=file)

    np.testing.assert_array_equal(labels.mask, MISSING)
    with rasterio.open(tmp_path / "b.tif") as out:
        np.testing.assert_array_equal(out.read_masks(1) == 0, MISSING)


@pytest.mark.parametrize("nodata", [0, 4])
def test_a_declared_class_keeps_its_meaning_whatever_the_tag_says(tmp_path, nodata):
    path = tmp_path / "a.tif"
    raster(STORED, nodata=nodata)(path)

    np.testing.assert_array_equal(WITH_VOID.to_train()(rl.read_labels(path)), CLASSES)
    assert rl.audit(path, WITH_VOID).findings == []
    assert rl.audit(path, num_classes=5).findings == []
    assert rl.convert(path, tmp_path / "b.tif", from_=WITH_VOID, to="train").ok
    np.testing.assert_array_equal(rl.read_labels(tmp_path / "b.tif"), CLASSES)


def test_a_mapping_joins_a_class_with_no_data_only_when_it_names_both(tmp_path):
    path = tmp_path / "a.tif"
    by_value(255, "uint8")(path)

    report = rl.convert(path, tmp_path / "b.tif", mapping={1: 255})

    assert not report.ok
    assert "add 255:255" in str(report)
    assert rl.convert(path, tmp_path / "b.tif", mapping={1: 255, 255: 255}).ok


def test_a_tile_that_is_all_no_data_is_all_ignored(tmp_path):
    path = tmp_path / "a.tif"
    raster(np.full((9, 9), -9999, "int16"), nodata=-9999)(path)

    assert WITH_VOID.to_train()(rl.read_labels(path)).tolist() == [[255] * 9] * 9
    assert rl.audit(path, WITH_VOID).classes["no-data"] == 81
    assert rl.convert(path, tmp_path / "b.tif", from_=WITH_VOID, to="train").findings == []
    assert np.asarray(rl.read_labels(tmp_path / "b.tif")).tolist() == [[255] * 9] * 9


def in_colors(path, color):
    raster(np.where(MISSING[..., None], np.uint8(3), np.uint8(color)), nodata=3)(path)


def in_a_palette(path, color):
    image = Image.fromarray(MISSING.astype(np.uint8) * 3)
    image.putpalette([*color, 0, 0, 0, 0, 0, 0, 9, 9, 9])
    image.save(path, tiffinfo={GDAL_NODATA_TAG: "3"})


@pytest.mark.parametrize("write", [in_colors, in_a_palette])
def test_no_data_is_ignored_in_a_label_that_is_read_by_colour(tmp_path, write):
    cityscapes = rl.get_convention("cityscapes_color")
    path = tmp_path / "a.tif"
    write(path, cityscapes.named("road").color)
    expected = np.where(MISSING, 255, 0)

    np.testing.assert_array_equal(cityscapes.to_train()(rl.read_labels(path)), expected)
    assert rl.convert(path, tmp_path / "out", from_=cityscapes, to="train").ok
    np.testing.assert_array_equal(rl.read_labels(tmp_path / "out" / "a.tif"), expected)


def test_a_stray_value_beside_no_data_is_still_an_error(tmp_path):
    labels = np.where(MISSING, -9999, STORED.astype("int16"))
    labels[60, 5] = 7
    path = tmp_path / "a.tif"
    raster(labels, nodata=-9999)(path)

    with pytest.raises(rl.UnknownLabelError, match=r"label 7 .*\(1 pixel, first at \(60, 5\)\)"):
        WITH_VOID.to_train()(rl.read_labels(path))
    assert not rl.audit(path, WITH_VOID).ok


def test_no_data_that_was_converted_to_the_ignore_value_passes_the_next_check(path, tmp_path):
    assert rl.convert(path.parent, tmp_path / "out", mapping={4: 3}, ignore_index=255).ok
    assert rl.audit(tmp_path / "out", num_classes=4, ignore_index=255).findings == []
    with rasterio.open(tmp_path / "out" / path.name) as file:
        np.testing.assert_array_equal(file.read(1), np.where(MISSING, 255, CLASSES))
        np.testing.assert_array_equal(file.read_masks(1) == 0, MISSING)
