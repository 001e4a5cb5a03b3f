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


def read(path):
    return np.asarray(rl.read_labels(path))


def geotiff(path, bands, **options):
    count, height, width = bands.shape
    with rasterio.open(path, "w", count=count, height=height, width=width, dtype=bands.dtype, **GEO, **options) as file:
        file.write(bands)
    return path


def png(width, height, depth, color_type, rows):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = struct.pack(">IIBBBBB", width, height, depth, color_type, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


@pytest.mark.parametrize(
    ("extension", "labels"),
    [(e, MASK) for e in (".png", ".gif", ".bmp", ".tif", ".npy", ".nii", ".nrrd", ".mha")]
    + [(e, MASK // 4) for e in (".png", ".gif", ".bmp")]
    + [(e, MASK.astype(np.int64) * 9000) for e in (".png", ".tif", ".npy")]
    + [(e, np.stack([MASK, MASK + 1, MASK * 9], -1)) for e in (".png", ".bmp", ".tif", ".npy")]
    + [(e, VOLUME.astype(np.float32) * 300 - 1) for e in (*VOLUMES, ".tif", ".npy")]
    + [(e, np.asfortranarray(VOLUME)) for e in (*VOLUMES, ".tif", ".npy")],
)
def test_every_format_gives_back_the_labels_as_integers(tmp_path, extension, labels):
    rl.write_labels(tmp_path / f"a{extension}", labels)
    first = rl.read_labels(tmp_path / f"a{extension}")
    rl.write_labels(tmp_path / f"b{extension}", first)
    for result in np.asarray(first), read(tmp_path / f"b{extension}"):
        assert result.dtype.kind in "iu" and result.flags.writeable
        np.testing.assert_array_equal(result, labels)
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize("dtype", ["uint8", "int16", ">i2"])
def test_a_scaled_nifti_gives_whole_numbers_and_is_written_unscaled(tmp_path, dtype):
    image = nibabel.Nifti1Image(
        VOLUME.astype(float), AFFINE, nibabel.Nifti1Header(endianness=np.dtype(dtype).byteorder.replace("|", "="))
    )
    image.set_data_dtype(dtype)
    image.header["descrip"] = b"kept"
    nibabel.save(image, path := tmp_path / "scaled.nii.gz")
    assert not np.array_equal(nibabel.load(path).get_fdata(), VOLUME)
    np.testing.assert_array_equal(read(path), VOLUME)
    rl.write_labels(tmp_path / "out.nii.gz", read(path), like=path)
    out = nibabel.load(tmp_path / "out.nii.gz")
    assert (out.dataobj.slope, out.get_data_dtype(), out.header["descrip"]) == (1, np.uint8, b"kept")
    np.testing.assert_array_equal(out.get_fdata(), VOLUME)


@pytest.mark.parametrize("values", [[0, 205, 420, 850], [0, 0.5, 1, 2], [0, 1 / 65535, 2 / 65535, 0]])
def test_a_scaled_nifti_that_holds_no_labels_is_refused(tmp_path, values):
    image = nibabel.Nifti1Image(np.array(values, float).reshape(2, 2, 1), np.eye(4))
    image.set_data_dtype("uint8")
    nibabel.save(image, tmp_path / "coarse.nii")
    with pytest.raises(rl.LabelFractionError, match=r"coarse\.nii"):
        read(tmp_path / "coarse.nii")


def test_a_remap_drops_a_niftis_table_of_names_and_keeps_its_comment(tmp_path):
    image = nibabel.Nifti1Image(VOLUME, AFFINE)
    image.header.extensions.extend(nibabel.nifti1.Nifti1Extension(code, b"text") for code in (30, 6))
    nibabel.save(image, path := tmp_path / "in.nii")
    for mapping, codes in (({}, [30, 6]), ({4: 3}, [6])):
        rl.write_labels(tmp_path / "out.nii", labels := rl.RemapLabels(mapping)(VOLUME), like=path)
        assert nibabel.load(tmp_path / "out.nii").header.extensions.get_codes() == codes
        np.testing.assert_array_equal(nibabel.load(tmp_path / "out.nii").dataobj, labels)


@pytest.mark.parametrize(
    ("depth", "color_type", "row", "expected"),
    [
        (1, 0, b"\x40", [0, 1]),
        (2, 0, b"\x70", [1, 3]),
        (4, 0, b"\x2f", [2, 15]),
        (16, 0, b"\x00\x01\x01\x2c", [1, 300]),
        (16, 2, struct.pack(">6H", 21, 0, 1, 300, 2, 3), [[21, 0, 1], [300, 2, 3]]),
    ],
)
def test_png_gives_its_stored_samples(tmp_path, depth, color_type, row, expected):
    (tmp_path / "a.png").write_bytes(png(2, 1, depth, color_type, b"\0" + row))
    assert read(tmp_path / "a.png").tolist() == [expected]


@pytest.mark.parametrize("extension", [".png", ".gif", ".bmp", ".tif"])
def test_a_palette_gives_indices_and_its_colours_follow_a_remap(tmp_path, extension):
    image = Image.fromarray(MASK)
    image.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0, 7, 7, 7, 0, 0, 128])
    image.save(path := tmp_path / f"in{extension}", optimize=False)
    np.testing.assert_array_equal(read(path), MASK)
    rl.write_labels(out := tmp_path / f"out{extension}", rl.RemapLabels({4: 3, 1: 200})(MASK), like=path)
    assert set(np.unique(Image.open(out))) == {0, 2, 3, 200}
    np.testing.assert_array_equal(Image.open(out).convert("RGB"), image.convert("RGB"))


def test_a_two_colour_bmp_and_a_transparent_grey(tmp_path):
    image = Image.fromarray(MASK // 4)
    image.save(tmp_path / "a.png", transparency=0)
    image.putpalette([0, 0, 0, 255, 255, 255])
    image.save(tmp_path / "a.bmp")
    Image.fromarray(MASK == 4).save(tmp_path / "b.bmp")
    for name in "a.png", "a.bmp", "b.bmp":
        np.testing.assert_array_equal(read(tmp_path / name), MASK // 4)


@pytest.mark.parametrize("bands", [1, 3])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"compress": "lzw", "predictor": 2},
        {"tiled": True, "blockxsize": 64, "blockysize": 32, "compress": "deflate", "sparse_ok": True},
        {"interleave": "band"},
        {"interleave": "band", "compress": "zstd", "tiled": True},
        {"endianness": "big", "bigtiff": "yes"},
    ],
)
def test_geotiffs_as_gdal_writes_them(tmp_path, bands, options, monkeypatch):
    monkeypatch.setattr(pixels, "BAND_BYTES", 9000)
    data = np.stack([MASK.astype(np.uint16) * (100 + band) for band in range(bands)])
    data[:, :100] = 0
    file = rl.read_labels(geotiff(tmp_path / "in.tif", data, **options))
    np.testing.assert_array_equal(file, data[0] if bands == 1 else np.moveaxis(data, 0, -1))
    rl.write_labels(tmp_path / "out.tif", file)
    with rasterio.open(tmp_path / "out.tif") as out:
        assert (out.crs, out.transform, out.profile["tiled"]) == (GEO["crs"], GEO["transform"], True)
        np.testing.assert_array_equal(out.read(), data)


@pytest.mark.parametrize(
    ("mapping", "nodata"), [({1: 3}, 4), ({4: 255}, 255), ({4: 0}, None), ({2: 4}, None), ({4: 1, 1: 4}, 1)]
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


def test_tiff_stacks(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", VOLUME, imagej=True, truncate=True)
    tifffile.imwrite(tmp_path / "b.tif", VOLUME, compression="zlib")
    for page in VOLUME:
        tifffile.imwrite(tmp_path / "c.tif", page, append=True)
    for name in "abc":
        np.testing.assert_array_equal(read(tmp_path / f"{name}.tif"), VOLUME)


def test_segment_names_follow_a_remap(tmp_path):
    names = {1: "liver", 2: "spleen", 4: "tumor"}
    header = {
        f"Segment{i}_{k}": str(v)
        for i, row in enumerate(names.items())
        for k, v in zip(("LabelValue", "Name"), row, strict=True)
    }
    nrrd.write(str(path := tmp_path / "in.seg.nrrd"), VOLUME, header)
    for mapping, expected in (({4: 3, 1: 0}, {2: "spleen", 3: "tumor"}), ({4: 1}, {1: "liver + tumor", 2: "spleen"})):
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
    rl.write_labels(path := tmp_path / f"cut{extension}", VOLUME if extension in VOLUMES else MASK)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    with pytest.raises(rl.LabelFileError, match=r"cannot read .*cut\."):
        read(path)


def test_absurd_sizes_are_refused(tmp_path):
    header = nibabel.Nifti1Header()
    header.set_data_shape((30000, 30000, 30000))
    files = {
        "a.png": png(10**6, 10**6, 8, 0, b"\0\0"),
        "b.png": png(40000, 40000, 8, 0, b"\0\0"),
        "a.nii.gz": gzip.compress(header.binaryblock + bytes(99)),
        "a.nrrd": b"NRRD0004\ntype: uint8\ndimension: 3\nsizes: 9000 9000 9000\nencoding: raw\n\n123",
        "a.mha": b"NDims = 3\nDimSize = 9000 9000 9000\nElementType = MET_UCHAR\nElementDataFile = LOCAL\n123",
    }
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
        with pytest.raises(rl.LabelFileError, match="declares"):
            read(tmp_path / name)


def test_a_png_of_20000_by_20000_is_real_data(tmp_path):
    (tmp_path / "map.png").write_bytes(png(20000, 20000, 1, 0, (b"\0\x80" + bytes(2499)) * 20000))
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


def test_real_files_read_with_their_counts_and_survive_a_write(real, manifest, tmp_path):
    for entry in (entry for entry in manifest if entry["role"] != "image"):
        file = rl.read_labels(real / entry["path"])
        array, measured = np.asarray(file), entry["measured"]
        if entry["role"] == "format-test":
            with rasterio.open(real / entry["path"]) as other:
                np.testing.assert_array_equal(array, np.moveaxis(other.read(), 0, -1).squeeze())
        else:
            values, counts = np.unique(
                array.reshape(-1, 3) if file.channels else array, axis=0 if file.channels else None, return_counts=True
            )
            found = {",".join(str(int(v)) for v in np.ravel(value)): n for value, n in zip(values, counts, strict=True)}
            listed = measured.get("counts") or measured["top10"]
            expected = {{"False": "0", "True": "1"}.get(key, key.removesuffix(".0")): n for key, n in listed.items()}
            assert len(found) == measured["n_distinct"] and expected.items() <= found.items(), entry["path"]
        rl.write_labels(out := tmp_path / entry["path"].replace("/", "_").replace(".jpg", ".png"), array, like=file)
        again = rl.read_labels(out)
        np.testing.assert_array_equal(again, array)
        assert (again.names, again.crs, again.nodata) == (file.names, file.crs, file.nodata)
        for field in "affine", "palette":
            np.testing.assert_array_equal(getattr(again, field), getattr(file, field), err_msg=entry["path"])
