"""Each variant of each format is read, checked and rewritten whole, or is refused."""

import logging
import pickle

import h5py
import numpy as np
import pytest
import tifffile
from label_files import VARIANTS
from PIL import ImageFile

import remaplabels as rl

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

MAPPING = {4: 3, 1: 2, 2: 1}
REMAPPED = np.array([0, 2, 1, 9, 3])
FLIPS = 150


@pytest.fixture(params=VARIANTS)
def path(request, tmp_path):
    path = tmp_path / "src" / request.param
    path.parent.mkdir()
    VARIANTS[request.param].write(path)
    return path


def test_read_check_and_convert(path, tmp_path):
    variant = VARIANTS[path.name]
    before = variant.read(path)
    np.testing.assert_array_equal(before.labels, variant.labels)

    file = pickle.loads(pickle.dumps(rl.read_labels(path)))
    np.testing.assert_array_equal(file, variant.labels)
    assert np.asarray(file).flags.writeable
    if before.affine is None:
        assert file.affine is None
    else:
        np.testing.assert_allclose(file.affine, before.affine, rtol=0, atol=1e-4)

    one_channel = variant.labels[..., 0] if file.channels else variant.labels
    report = rl.audit(path.parent, workers=1)
    counts = dict(zip(*np.unique(one_channel, return_counts=True), strict=True))
    assert report.ok and report.files_checked == 1
    assert report.classes == {str(value): count for value, count in counts.items()}

    mapping = MAPPING if one_channel.max() > 1 else {9: 8}
    report = rl.convert(path.parent, tmp_path / "dst", mapping=mapping, workers=1)
    assert report.findings == []
    after = variant.read(tmp_path / "dst" / path.name.replace(".mhd", ".mha"))
    np.testing.assert_array_equal(after.labels, REMAPPED[one_channel] if mapping == MAPPING else one_channel)
    assert after.facts == before.facts
    assert "1 were there already" in str(rl.convert(path.parent, tmp_path / "dst", mapping=mapping, workers=1))


@pytest.mark.filterwarnings("error::UserWarning")
def test_write_labels_keeps_as_much_as_convert(path, tmp_path):
    variant, file = VARIANTS[path.name], rl.read_labels(path)
    labels = np.asarray(file) if file.channels or variant.labels.max() == 1 else rl.RemapLabels(MAPPING)(file)
    rl.write_labels(out := tmp_path / path.name.replace(".mhd", ".mha"), labels, like=path)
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
    return [
        file for file in sorted(path.parent.iterdir()) if file.suffix.lower() not in (".pgw", ".wld", ".tfw", ".xml")
    ]


@pytest.mark.filterwarnings("ignore")
def test_a_truncated_file_is_refused_or_reads_right(path, careless_host):
    rng = np.random.default_rng(0)
    for part in parts_of(path):
        whole = part.read_bytes()
        if part.suffix == ".bin":  # its pixels are whatever comes last, so nothing can tell
            continue
        for length in [0, *rng.integers(0, len(whole), 40), *range(len(whole) - 12, len(whole))]:
            part.write_bytes(whole[:length])
            labels = read_or_none(path)
            assert labels is None or np.array_equal(labels, VARIANTS[path.name].labels), (part.name, length)
        part.write_bytes(whole)


@pytest.mark.filterwarnings("ignore")
def test_a_flipped_bit_is_refused_or_reads_right_wherever_a_checksum_or_length_could_tell(path, careless_host):
    """Elsewhere it must at least raise nothing but our own error."""
    variant, whole, rng = VARIANTS[path.name], path.read_bytes(), np.random.default_rng(0)
    covered = checksummed_bytes(path, whole) if variant.checksum else []
    places = [*rng.integers(0, len(whole), FLIPS), *rng.integers(0, min(400, len(whole)), FLIPS)]
    if path.suffix in (".h5", ".hdf5"):  # whose headers are libhdf5's to judge
        places = covered[::5]
    has_length = path.suffix.lower() not in (".tif", ".mhd")  # padded tiles, or pixels that are whatever comes last
    for place in map(int, places):
        damaged = bytearray(whole)
        damaged[place] ^= 1 << rng.integers(8)
        path.write_bytes(damaged)
        labels = read_or_none(path)
        if labels is not None and place in covered:
            assert np.array_equal(labels, variant.labels), place
        if labels is not None and has_length:
            assert labels.size == variant.labels.size, place


def checksummed_bytes(path, whole):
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
    with tifffile.TiffFile(path) as tiff:
        segments = [pair for page in tiff.pages for pair in zip(page.dataoffsets, page.databytecounts, strict=True)]
    return {place for offset, size in segments for place in range(offset, offset + size)}
