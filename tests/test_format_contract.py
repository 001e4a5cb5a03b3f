"""Each variant of each format is read, checked and rewritten whole, or is refused."""

import logging
import pickle

import h5py
import numpy as np
import pytest
import tifffile
from label_files import VARIANTS, picture
from PIL import ImageFile

import remaplabels as rl

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

MAPPING = {4: 3, 1: 2, 2: 1}
REMAPPED = np.array([0, 2, 1, 9, 3])  # MAPPING as a lookup table. No variant holds a 3.
NO_CHANGE = {9: 8}
SIDECARS = (".pgw", ".wld", ".tfw", ".xml")
CUTS = 40  # at random lengths
LAST_BYTES = 12  # which are also cut off one by one
FLIPS = 150  # anywhere in the file, and as many again in its header
HEADER_BYTES = 400


@pytest.fixture(params=VARIANTS)
def path(request, tmp_path):
    path = tmp_path / "src" / request.param
    path.parent.mkdir()
    VARIANTS[request.param].write(path)
    return path


@pytest.fixture
def variant(path):
    return VARIANTS[path.name]


def written_name(path):
    return path.name.replace(".mhd", ".mha")


def one_channel_of(path, variant):
    """The variants that have channels hold the same labels in each."""
    if rl.read_labels(path).channels:
        return variant.labels[..., 0]
    return variant.labels


def test_a_pickled_file_has_the_labels_and_the_affine_that_another_reader_finds(path, variant):
    seen = variant.read(path)

    file = pickle.loads(pickle.dumps(rl.read_labels(path)))

    np.testing.assert_array_equal(seen.labels, variant.labels)
    np.testing.assert_array_equal(file, variant.labels)
    assert np.asarray(file).flags.writeable
    if seen.affine is None:
        assert file.affine is None
    else:
        np.testing.assert_allclose(file.affine, seen.affine, rtol=0, atol=1e-4)


def test_check_counts_each_value(path, variant):
    values, counts = np.unique(one_channel_of(path, variant), return_counts=True)

    report = rl.audit(path.parent, workers=1)

    assert report.ok
    assert report.files_checked == 1
    assert report.classes == {str(value): count for value, count in zip(values, counts, strict=True)}


def test_convert_changes_only_the_labels_and_a_rerun_changes_nothing(path, variant, tmp_path):
    before = variant.read(path)
    labels = one_channel_of(path, variant)
    mapping = MAPPING
    expected = REMAPPED[labels]
    if labels.max() == 1:  # A file of one bit has no room for other values.
        mapping = NO_CHANGE
        expected = labels

    report = rl.convert(path.parent, tmp_path / "dst", mapping=mapping, workers=1)
    after = variant.read(tmp_path / "dst" / written_name(path))
    rerun = rl.convert(path.parent, tmp_path / "dst", mapping=mapping, workers=1)

    assert report.findings == []
    np.testing.assert_array_equal(after.labels, expected)
    assert after.facts == before.facts
    assert "1 were there already" in str(rerun)


@pytest.mark.filterwarnings("error::UserWarning")
def test_write_labels_keeps_as_much_as_convert(path, variant, tmp_path):
    file = rl.read_labels(path)
    if file.channels or variant.labels.max() == 1:
        labels = np.asarray(file)
    else:
        labels = rl.RemapLabels(MAPPING)(file)
    out = tmp_path / written_name(path)

    rl.write_labels(out, labels, like=path)

    np.testing.assert_array_equal(variant.read(out).labels, labels)
    assert variant.read(out).facts == variant.read(path).facts


@pytest.fixture
def careless_host(monkeypatch):
    """A program that has silenced logging, and told Pillow to make up what is missing."""
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    logging.disable(logging.CRITICAL)
    yield
    logging.disable(logging.NOTSET)


def read_or_none(path):
    try:
        return np.asarray(rl.read_labels(path))
    except rl.LabelError as error:
        assert path.name in str(error)
        return None


def parts_of(path):
    """The label's file, and that of its pixels if they are apart."""
    return [file for file in sorted(path.parent.iterdir()) if file.suffix.lower() not in SIDECARS]


@pytest.mark.filterwarnings("ignore")
def test_a_truncated_file_is_refused_or_reads_right(path, variant, careless_host):
    rng = np.random.default_rng(0)
    for part in parts_of(path):
        if part.suffix == ".bin":  # Its pixels are whatever comes last, so nothing can tell.
            continue
        whole = part.read_bytes()
        for length in [0, *rng.integers(0, len(whole), CUTS), *range(len(whole) - LAST_BYTES, len(whole))]:
            part.write_bytes(whole[:length])
            labels = read_or_none(path)
            if labels is not None:
                assert np.array_equal(labels, variant.labels), (part.name, length)
        part.write_bytes(whole)


def test_a_truncated_jpeg_is_refused(tmp_path, careless_host):
    """JPEG is lossy, so it is not among the variants."""
    path = tmp_path / "a.jpg"
    picture()(path)
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 2])

    with pytest.raises(rl.LabelFileError, match="its pixels break off"):
        rl.read_labels(path)


@pytest.mark.filterwarnings("ignore")
def test_a_flipped_bit_is_refused_or_reads_right_wherever_a_checksum_or_length_could_tell(path, variant, careless_host):
    """Elsewhere it must at least raise nothing but our own error."""
    whole = path.read_bytes()
    rng = np.random.default_rng(0)
    covered = []
    if variant.checksum:
        covered = checksummed_bytes(path, whole)
    places = [*rng.integers(0, len(whole), FLIPS), *rng.integers(0, min(HEADER_BYTES, len(whole)), FLIPS)]
    if path.suffix in (".h5", ".hdf5"):  # Their headers are for libhdf5 to judge.
        places = covered[::5]
    # A TIFF's tiles are padded, and the pixels of an .mhd may be whatever comes last.
    has_length = path.suffix.lower() not in (".tif", ".mhd")
    for place in map(int, places):
        damaged = bytearray(whole)
        damaged[place] ^= 1 << rng.integers(8)
        path.write_bytes(damaged)
        labels = read_or_none(path)
        if labels is None:
            continue
        if place in covered:
            assert np.array_equal(labels, variant.labels), place
        if has_length:
            assert labels.size == variant.labels.size, place


def checksummed_bytes(path, whole):
    """The places in the file that a checksum covers."""
    if path.suffix == ".hdf5":
        with h5py.File(path) as file:
            chunk = file["masks/label"].id.get_chunk_info(0)
        return range(chunk.byte_offset, chunk.byte_offset + chunk.size)
    if path.suffix == ".nrrd":
        return range(whole.index(b"\n\n") + 2, len(whole))
    if path.suffix == ".mha":
        return range(whole.index(b"LOCAL\n") + 6, len(whole))
    if path.suffix != ".tif":
        return range(len(whole))
    places = set()
    with tifffile.TiffFile(path) as tiff:
        for page in tiff.pages:
            for offset, size in zip(page.dataoffsets, page.databytecounts, strict=True):
                places.update(range(offset, offset + size))
    return places
