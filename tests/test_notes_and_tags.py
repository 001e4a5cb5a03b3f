"""A remap keeps each note and tag that is still true, and drops and names each that is not."""

from pathlib import Path

import nibabel
import nrrd
import numpy as np
import pytest
import rasterio
import tifffile
from label_files import WORLD, raster
from PIL import Image, PngImagePlugin

import remaplabels as rl

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

MASK = np.tile(np.uint8([0, 1, 2]).repeat(8), (16, 1))
X_POSITION = 286
EXPOSURE_BIAS = 37380
RATIONAL = 5
SIGNED_RATIONAL = 10


@pytest.fixture(autouse=True)
def folder_of_sources(in_a_folder):
    Path("d").mkdir()


def swap_classes():
    return rl.convert("d", "out", mapping={1: 2, 2: 1})


def write_deflated_png(note):
    texts = PngImagePlugin.PngInfo()
    texts.add_text("Note", note, zip=True)
    Image.fromarray(MASK).save("d/a.png", pnginfo=texts)


def write_international_png(note):
    texts = PngImagePlugin.PngInfo()
    texts.add_itxt("Note", note, lang="de", tkey="Notiz", zip=True)
    Image.fromarray(MASK).save("d/a.png", pnginfo=texts)


def write_gif(note):
    Image.fromarray(MASK).save("d/a.gif", comment=note, optimize=False)


def write_nifti(note):
    image = nibabel.Nifti1Image(np.stack([MASK] * 5), np.eye(4))
    image.header["descrip"] = note
    nibabel.save(image, "d/a.nii")


def write_nrrd(note):
    nrrd.write("d/a.nrrd", np.stack([MASK] * 5))
    path = Path("d/a.nrrd")
    path.write_bytes(path.read_bytes().replace(b"type:", f"# {note}\ntype:".encode(), 1))


def output_holds(note):
    (path,) = Path("out").iterdir()
    if path.suffix == ".png":
        return Image.open(path).text.get("Note") == note
    return note.encode() in path.read_bytes()


WRITERS = [write_deflated_png, write_international_png, write_gif, write_nifti, write_nrrd]


@pytest.mark.parametrize("write", WRITERS)
def test_a_note_that_names_the_old_values_is_dropped_and_named(write):
    write("1=water, 2=forest")
    assert [finding.kind for finding in swap_classes().findings] == ["dropped"]
    assert not output_holds("1=water, 2=forest")


@pytest.mark.parametrize("write", WRITERS)
def test_another_note_is_kept(write):
    write("drawn in spring")
    assert swap_classes().findings == []
    assert output_holds("drawn in spring")


@pytest.mark.parametrize("byte_order", "<>")
def test_a_tiffs_fractions_are_copied_as_they_are(byte_order):
    fractions = [(X_POSITION, RATIONAL, 1, (3, 2), True), (EXPOSURE_BIAS, SIGNED_RATIONAL, 1, (-1, 3), True)]
    tifffile.imwrite("d/a.tif", MASK, byteorder=byte_order, extratags=fractions)
    assert swap_classes().findings == []
    with Image.open("out/a.tif") as written:
        assert written.tag_v2[X_POSITION] == 3 / 2
        assert float(written.tag_v2[EXPOSURE_BIAS]) == -1 / 3


def test_a_world_file_places_a_geotiff_that_holds_only_a_crs():
    raster(MASK, transform=None)(Path("d/a.tif"))
    Path("d/a.tfw").write_text(WORLD)
    file = rl.read_labels("d/a.tif")
    assert file.affine[:2, 3].tolist() == [700000.25, 2999999.875]
    assert file.crs is not None

    assert swap_classes().findings == []
    with rasterio.open("d/a.tif") as original, rasterio.open("out/a.tif") as written:
        assert (written.transform, written.crs) == (original.transform, original.crs)


def test_a_geotiffs_own_transform_outranks_a_world_file():
    raster(MASK)(Path("d/a.tif"))
    own = rl.read_labels("d/a.tif").affine
    Path("d/a.tfw").write_text("2\n0\n0\n-2\n1\n1\n")
    np.testing.assert_array_equal(rl.read_labels("d/a.tif").affine, own)
