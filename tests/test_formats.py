"""What each format reads and writes, and what it refuses."""

import gzip
import pickle
import struct
import sys
import zlib

import nibabel
import nrrd
import numpy as np
import pytest
import rasterio
import tifffile
from PIL import Image

import remaplabels as rl
from remaplabels.formats import opening
from remaplabels.formats.tiff import pixels

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

MASK = np.random.default_rng(0).choice(np.array([0, 1, 2, 4], np.uint8), (300, 270))
VOLUME = MASK.reshape(30, 27, 100)[:, :, :9]
AFFINE = np.array([[0, -2, 0, 10], [1.5, 0, 0, -7], [0, 0, 3, 4], [0, 0, 0, 1]])
GEO = {"driver": "GTiff", "crs": "EPSG:32616", "transform": rasterio.Affine(0.5, 0, 7e5, 0, -0.5, 3e6)}
VOLUMES = [".nii", ".NII.GZ", ".mgz", ".nrrd", ".mha"]

# PNG's colour types.
GREY = 0
RGB = 2


def read(path):
    return np.asarray(rl.read_labels(path))


def geotiff(path, bands, **options):
    count, height, width = bands.shape
    with rasterio.open(path, "w", count=count, height=height, width=width, dtype=bands.dtype, **GEO, **options) as file:
        file.write(bands)
    return path


def png(*, width, height, rows, depth=8, color_type=GREY):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = struct.pack(">IIBBBBB", width, height, depth, color_type, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


def in_formats(name, labels, extensions):
    return [pytest.param(extension, labels, id=f"{name}{extension}") for extension in extensions]


@pytest.mark.parametrize(
    ("extension", "labels"),
    [
        *in_formats("bytes", MASK, [".png", ".gif", ".bmp", ".tif", ".npy", ".nii", ".nrrd", ".mha"]),
        *in_formats("binary", MASK // 4, [".png", ".gif", ".bmp"]),
        *in_formats("deep", MASK.astype(np.int64) * 9000, [".png", ".tif", ".npy"]),
        *in_formats("colors", np.stack([MASK, MASK + 1, MASK * 9], -1), [".png", ".bmp", ".tif", ".npy"]),
        *in_formats("floats", VOLUME.astype(np.float32) * 300 - 1, [*VOLUMES, ".tif", ".npy"]),
        *in_formats("fortran", np.asfortranarray(VOLUME), [*VOLUMES, ".tif", ".npy"]),
    ],
)
def test_every_format_gives_back_the_labels_as_integers(tmp_path, extension, labels):
    rl.write_labels(tmp_path / f"a{extension}", labels)
    first = rl.read_labels(tmp_path / f"a{extension}")
    rl.write_labels(tmp_path / f"b{extension}", first)

    for result in np.asarray(first), read(tmp_path / f"b{extension}"):
        assert result.dtype.kind in "iu"
        assert result.flags.writeable
        np.testing.assert_array_equal(result, labels)
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(("dtype", "endianness"), [("uint8", "="), ("int16", "="), (">i2", ">")])
def test_a_scaled_nifti_gives_whole_numbers_and_is_written_unscaled(tmp_path, dtype, endianness):
    path = tmp_path / "scaled.nii.gz"
    image = nibabel.Nifti1Image(VOLUME.astype(float), AFFINE, nibabel.Nifti1Header(endianness=endianness))
    image.set_data_dtype(dtype)
    image.header["descrip"] = b"kept"
    nibabel.save(image, path)
    assert not np.array_equal(nibabel.load(path).get_fdata(), VOLUME)

    labels = read(path)
    rl.write_labels(tmp_path / "out.nii.gz", labels, like=path)

    np.testing.assert_array_equal(labels, VOLUME)
    out = nibabel.load(tmp_path / "out.nii.gz")
    assert out.dataobj.slope == 1
    assert out.get_data_dtype() == np.uint8
    assert out.header["descrip"] == b"kept"
    np.testing.assert_array_equal(out.get_fdata(), VOLUME)


@pytest.mark.parametrize("values", [[0, 205, 420, 850], [0, 0.5, 1, 2], [0, 1 / 65535, 2 / 65535, 0]])
def test_a_scaled_nifti_that_holds_no_labels_is_refused(tmp_path, values):
    image = nibabel.Nifti1Image(np.array(values, float).reshape(2, 2, 1), np.eye(4))
    image.set_data_dtype("uint8")
    nibabel.save(image, tmp_path / "coarse.nii")
    with pytest.raises(rl.LabelFractionError, match=r"coarse\.nii"):
        read(tmp_path / "coarse.nii")


@pytest.mark.parametrize(("mapping", "codes"), [({}, [30, 6]), ({4: 3}, [6])], ids=["no change", "remap"])
def test_a_remap_drops_a_niftis_table_of_names_and_keeps_its_comment(tmp_path, mapping, codes):
    image = nibabel.Nifti1Image(VOLUME, AFFINE)
    image.header.extensions.extend(nibabel.nifti1.Nifti1Extension(code, b"text") for code in (30, 6))
    nibabel.save(image, tmp_path / "in.nii")
    labels = rl.RemapLabels(mapping)(VOLUME)

    rl.write_labels(tmp_path / "out.nii", labels, like=tmp_path / "in.nii")

    out = nibabel.load(tmp_path / "out.nii")
    assert out.header.extensions.get_codes() == codes
    np.testing.assert_array_equal(out.dataobj, labels)


@pytest.mark.parametrize(
    ("depth", "color_type", "row", "expected"),
    [
        pytest.param(1, GREY, b"\x40", [0, 1], id="1 bit"),
        pytest.param(2, GREY, b"\x70", [1, 3], id="2 bits"),
        pytest.param(4, GREY, b"\x2f", [2, 15], id="4 bits"),
        pytest.param(16, GREY, b"\x00\x01\x01\x2c", [1, 300], id="16 bits"),
        pytest.param(16, RGB, struct.pack(">6H", 21, 0, 1, 300, 2, 3), [[21, 0, 1], [300, 2, 3]], id="16-bit RGB"),
    ],
)
def test_png_gives_its_stored_samples(tmp_path, depth, color_type, row, expected):
    (tmp_path / "a.png").write_bytes(png(width=2, height=1, depth=depth, color_type=color_type, rows=b"\0" + row))
    assert read(tmp_path / "a.png").tolist() == [expected]


@pytest.mark.parametrize("extension", [".png", ".gif", ".bmp", ".tif"])
def test_a_palette_gives_indices_and_its_colours_follow_a_remap(tmp_path, extension):
    path = tmp_path / f"in{extension}"
    out = tmp_path / f"out{extension}"
    image = Image.fromarray(MASK)
    image.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0, 7, 7, 7, 0, 0, 128])
    image.save(path, optimize=False)

    rl.write_labels(out, rl.RemapLabels({4: 3, 1: 200})(MASK), like=path)

    np.testing.assert_array_equal(read(path), MASK)
    assert set(np.unique(Image.open(out))) == {0, 2, 3, 200}
    np.testing.assert_array_equal(Image.open(out).convert("RGB"), image.convert("RGB"))


def test_a_transparent_grey_adds_no_channel(tmp_path):
    Image.fromarray(MASK // 4).save(tmp_path / "a.png", transparency=0)
    np.testing.assert_array_equal(read(tmp_path / "a.png"), MASK // 4)


def test_a_bmp_with_a_palette_of_black_and_white_gives_its_indices(tmp_path):
    image = Image.fromarray(MASK // 4)
    image.putpalette([0, 0, 0, 255, 255, 255])
    image.save(tmp_path / "a.bmp")
    np.testing.assert_array_equal(read(tmp_path / "a.bmp"), MASK // 4)


def test_a_bmp_of_one_bit_gives_0_and_1(tmp_path):
    Image.fromarray(MASK == 4).save(tmp_path / "a.bmp")
    np.testing.assert_array_equal(read(tmp_path / "a.bmp"), MASK // 4)


@pytest.mark.parametrize("bands", [1, 3])
@pytest.mark.parametrize(
    "options",
    [
        pytest.param({}, id="plain"),
        pytest.param({"compress": "lzw", "predictor": 2}, id="lzw"),
        pytest.param(
            {"tiled": True, "blockxsize": 64, "blockysize": 32, "compress": "deflate", "sparse_ok": True}, id="sparse"
        ),
        pytest.param({"interleave": "band"}, id="planes"),
        pytest.param({"interleave": "band", "compress": "zstd", "tiled": True}, id="tiled planes"),
        pytest.param({"endianness": "big", "bigtiff": "yes"}, id="big-endian BigTIFF"),
    ],
)
def test_geotiffs_as_gdal_writes_them(tmp_path, bands, options, monkeypatch):
    monkeypatch.setattr(pixels, "BAND_BYTES", 9000)
    data = np.stack([MASK.astype(np.uint16) * (100 + band) for band in range(bands)])
    data[:, :100] = 0
    file = rl.read_labels(geotiff(tmp_path / "in.tif", data, **options))
    np.testing.assert_array_equal(file, np.moveaxis(data, 0, -1).squeeze())
    rl.write_labels(tmp_path / "out.tif", file)
    with rasterio.open(tmp_path / "out.tif") as out:
        assert out.crs == GEO["crs"]
        assert out.transform == GEO["transform"]
        assert out.profile["tiled"]
        np.testing.assert_array_equal(out.read(), data)


@pytest.mark.parametrize(
    ("mapping", "nodata"),
    [
        pytest.param({1: 3}, 4, id="stays"),
        pytest.param({4: 255}, 255, id="moves"),
        pytest.param({4: 0}, None, id="joins a class"),
        pytest.param({2: 4}, None, id="is joined by a class"),
        pytest.param({4: 1, 1: 4}, 1, id="swaps with a class"),
    ],
)
def test_nodata_follows_a_remap_or_is_dropped(tmp_path, mapping, nodata):
    path = geotiff(tmp_path / "in.tif", MASK[None], nodata=4)
    rl.write_labels(tmp_path / "out.tif", rl.RemapLabels(mapping)(MASK), like=path)
    with rasterio.open(tmp_path / "out.tif") as out:
        assert out.nodata == nodata


def test_a_remap_in_place_is_seen_too(tmp_path):
    original = rl.read_labels(geotiff(tmp_path / "in.tif", MASK[None], nodata=4))
    labels = np.asarray(original)
    labels[labels == 4] = 255
    rl.write_labels(tmp_path / "out.tif", labels, like=original)
    assert rl.read_labels(tmp_path / "out.tif").nodata == 255


@pytest.mark.parametrize(
    "options", [{"imagej": True, "truncate": True}, {"compression": "zlib"}], ids=["one directory", "deflated"]
)
def test_a_tiff_stack_is_read_as_a_volume(tmp_path, options):
    tifffile.imwrite(tmp_path / "a.tif", VOLUME, **options)
    np.testing.assert_array_equal(read(tmp_path / "a.tif"), VOLUME)


def test_a_tiff_that_was_written_a_page_at_a_time_is_read_as_a_volume(tmp_path):
    for page in VOLUME:
        tifffile.imwrite(tmp_path / "a.tif", page, append=True)
    np.testing.assert_array_equal(read(tmp_path / "a.tif"), VOLUME)


@pytest.mark.parametrize(
    ("mapping", "expected"),
    [
        pytest.param({4: 3, 1: 0}, {2: "spleen", 3: "tumor"}, id="moved and removed"),
        pytest.param({4: 1}, {1: "liver + tumor", 2: "spleen"}, id="merged"),
    ],
)
def test_segment_names_follow_a_remap(tmp_path, mapping, expected):
    header = {}
    for number, (value, name) in enumerate({1: "liver", 2: "spleen", 4: "tumor"}.items()):
        header[f"Segment{number}_LabelValue"] = str(value)
        header[f"Segment{number}_Name"] = name
    path = tmp_path / "in.seg.nrrd"
    nrrd.write(str(path), VOLUME, header)

    rl.write_labels(tmp_path / "out.seg.nrrd", rl.RemapLabels(mapping)(VOLUME), like=path)

    assert rl.read_labels(tmp_path / "out.seg.nrrd").names == expected


@pytest.mark.parametrize(
    ("name", "labels", "message"),
    [
        ("a.jpg", MASK, "lossy"),
        ("a.png", MASK.astype(int) - 1, "cannot hold labels -1..3"),
        ("a.gif", MASK.astype(int) * 100, "cannot hold labels 0..400"),
        ("a.png", VOLUME, "one 2D mask"),
        ("a.nii", VOLUME / 3, "not a whole number"),
        ("a.xyz", MASK, "extension"),
    ],
)
def test_a_write_that_would_lose_labels_is_refused(tmp_path, name, labels, message):
    with pytest.raises(rl.LabelError, match=message):
        rl.write_labels(tmp_path / name, labels)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("extension", [".png", ".gif", ".bmp", ".tif", ".npy", *VOLUMES])
@pytest.mark.parametrize("kept", [0, 0.02, 0.6, 0.97])
def test_a_truncated_file_is_named(tmp_path, extension, kept):
    path = tmp_path / f"cut{extension}"
    if extension in VOLUMES:
        rl.write_labels(path, VOLUME)
    else:
        rl.write_labels(path, MASK)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    with pytest.raises(rl.LabelFileError, match=r"cannot read .*cut\."):
        read(path)


def absurd_nifti():
    header = nibabel.Nifti1Header()
    header.set_data_shape((30000, 30000, 30000))
    return gzip.compress(header.binaryblock + bytes(99))


ABSURD = {
    "a.png": png(width=10**6, height=10**6, rows=b"\0\0"),
    "b.png": png(width=40000, height=40000, rows=b"\0\0"),
    "a.nii.gz": absurd_nifti(),
    "a.nrrd": b"NRRD0004\ntype: uint8\ndimension: 3\nsizes: 9000 9000 9000\nencoding: raw\n\n123",
    "a.mha": b"NDims = 3\nDimSize = 9000 9000 9000\nElementType = MET_UCHAR\nElementDataFile = LOCAL\n123",
}


@pytest.mark.parametrize("name", ABSURD)
def test_an_absurd_size_is_refused(tmp_path, name):
    (tmp_path / name).write_bytes(ABSURD[name])
    with pytest.raises(rl.LabelFileError, match="declares"):
        read(tmp_path / name)


def test_a_png_of_20000_by_20000_is_real_data(tmp_path):
    row_with_one_pixel = b"\0\x80" + bytes(2499)
    (tmp_path / "map.png").write_bytes(png(width=20000, height=20000, depth=1, rows=row_with_one_pixel * 20000))
    assert np.count_nonzero(read(tmp_path / "map.png")) == 20000


def test_no_pickle_is_loaded(tmp_path, monkeypatch):
    np.save(tmp_path / "a.npy", np.array([{}], object))
    (tmp_path / "b.npy").write_bytes(pickle.dumps(MASK))
    monkeypatch.setattr(pickle, "load", lambda *args, **kwargs: pytest.fail("unpickled"))
    for name in "ab":
        with pytest.raises(rl.LabelFileError):
            read(tmp_path / f"{name}.npy")


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    opening.module_of.cache_clear()
    monkeypatch.setitem(sys.modules, "nrrd", None)
    monkeypatch.delitem(sys.modules, "remaplabels.formats.nrrd", raising=False)
    with pytest.raises(rl.LabelFileError, match=r'pip install "\.\[nrrd\]"'):
        read("a.nrrd")


def counts_in(file):
    """The pixels of each value, which is spelt as "4", or of each colour, which is spelt as "128,0,0"."""
    array = np.asarray(file)
    if file.channels:
        values, counts = np.unique(array.reshape(-1, 3), axis=0, return_counts=True)
    else:
        values, counts = np.unique(array, return_counts=True)
    found = {}
    for value, count in zip(values, counts, strict=True):
        found[",".join(str(int(number)) for number in np.ravel(value))] = count
    return found


def counts_listed(measured):
    """The manifest lists all the counts or the ten largest, and spells a value as its dtype does."""
    listed = measured.get("counts")
    if not listed:
        listed = measured["top10"]
    booleans = {"False": "0", "True": "1"}
    return {booleans.get(value, value.removesuffix(".0")): count for value, count in listed.items()}


@pytest.fixture
def real_labels(manifest):
    return [entry for entry in manifest if entry["role"] != "image"]


def test_real_files_are_read_with_their_counts(real, real_labels):
    for entry in real_labels:
        file = rl.read_labels(real / entry["path"])
        if entry["role"] == "format-test":
            with rasterio.open(real / entry["path"]) as other:
                np.testing.assert_array_equal(file, np.moveaxis(other.read(), 0, -1).squeeze())
        else:
            found = counts_in(file)
            assert len(found) == entry["measured"]["n_distinct"], entry["path"]
            assert counts_listed(entry["measured"]).items() <= found.items(), entry["path"]


def test_real_files_survive_a_write(real, real_labels, tmp_path):
    for entry in real_labels:
        file = rl.read_labels(real / entry["path"])
        out = tmp_path / entry["path"].replace("/", "_").replace(".jpg", ".png")

        rl.write_labels(out, np.asarray(file), like=file)

        again = rl.read_labels(out)
        np.testing.assert_array_equal(again, np.asarray(file))
        assert again.names == file.names
        assert again.crs == file.crs
        assert again.nodata == file.nodata
        np.testing.assert_array_equal(again.affine, file.affine, err_msg=entry["path"])
        np.testing.assert_array_equal(again.palette, file.palette, err_msg=entry["path"])
