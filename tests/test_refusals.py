"""A file that would be read in part is refused with the reason, and a valid one is never called damaged."""

import os
import struct

import nibabel
import numpy as np
import pytest
import tifffile
from label_files import AFFINE, MASK, STACK, VARIANTS
from PIL import Image

import remaplabels as rl
from remaplabels.formats import png


def two_volumes(path):
    for _ in range(2):
        tifffile.imwrite(path, STACK, append=True)


def a_deeper_page(path):
    pages = [Image.fromarray(MASK), Image.fromarray(MASK.astype(np.uint16) + 256), Image.fromarray(MASK)]
    pages[0].save(path, save_all=True, append_images=pages[1:])


def two_palettes(path):
    for red in 1, 2:
        colors = np.zeros((3, 256), np.uint16)
        colors[0, 4] = red
        tifffile.imwrite(path, MASK, colormap=colors, append=True, metadata=None)


def a_page_past_the_description(path):
    tifffile.imwrite(path, STACK, imagej=True)
    tifffile.imwrite(path, STACK[0], append="force", metadata=None)


def two_ome_images(path):
    with tifffile.TiffWriter(path, ome=True) as writer:
        writer.write(MASK)
        writer.write(MASK)


def one_of_an_ome_set(path):
    planes = "".join(
        f'<TiffData FirstZ="{z}" IFD="0"><UUID FileName="{z}.ome.tif">urn:uuid:{z}</UUID></TiffData>' for z in range(2)
    )
    sizes = 'SizeX="267" SizeY="300" SizeZ="2" SizeC="1" SizeT="1"'
    pixels = f'<Pixels DimensionOrder="XYZCT" Type="uint8" {sizes}>{planes}</Pixels>'
    schema = "http://www.openmicroscopy.org/Schemas/OME/2016-06"
    text = f'<OME xmlns="{schema}" UUID="urn:uuid:1"><Image>{pixels}</Image></OME>'
    tifffile.imwrite(path, MASK, description=text, metadata=None)


def animation(path):
    Image.fromarray(MASK).save(path, save_all=True, append_images=[Image.fromarray(MASK[::-1])])


def header(text):
    return lambda path: path.write_text(text)


NRRD = "NRRD0004\ntype: uint8\ndimension: 2\nsizes: 2 2\nencoding: raw\n"
# For each file's name, what writes it and a pattern for the reason.
REFUSED = {
    "two_volumes.tif": (two_volumes, "2 separate images"),
    "deeper.tif": (a_deeper_page, "pages differ.*uint8.*uint16"),
    "palettes.tif": (two_palettes, "pages differ.*palette.*palette"),
    "appended.tif": (a_page_past_the_description, "has 6 pages|separate images"),
    "two.ome.tif": (two_ome_images, "2 separate images"),
    "1.ome.tif": (one_of_an_ome_set, "OME set"),
    "inverting.tif": (lambda path: tifffile.imwrite(path, MASK, photometric="miniswhite"), "0 is white"),
    "animation.png": (animation, "animation"),
    "animation.gif": (animation, "animation"),
    "outside.nhdr": (header(f"{NRRD}data file: ../private\n"), "outside its own folder"),
    "missing.nhdr": (header(f"{NRRD}data file: gone.raw\n"), "gone.raw, which is missing"),
    "slices.nhdr": (header(f"{NRRD}data file: slice%d.raw 0 1 1\n"), "several files"),
    "longer.nrrd": (header(f"{NRRD}\n123456"), "more than the pixels"),
    "erdas.img": (header("EHFA_HEADER_TAG"), r"no \.hdr beside it"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_it_is_refused_by_name_with_the_reason(name, tmp_path):
    write, reason = REFUSED[name]
    source = tmp_path / "src"
    source.mkdir()
    write(source / name)
    with pytest.raises(rl.LabelFileError, match=f"cannot read .*{name}: .*(?:{reason})") as caught:
        rl.read_labels(source / name)
    assert "damaged" not in str(caught.value)
    assert not rl.audit(source).ok
    assert not rl.convert(source, tmp_path / "dst", mapping={1: 2}).ok


def nan_intercept(path):
    data = bytearray(nibabel.Nifti1Image(STACK, AFFINE).to_bytes())
    slope_offset = 112  # the intercept follows it
    struct.pack_into("<ff", data, slope_offset, 1, np.nan)
    path.write_bytes(data)


def four_bit_bmp(path):
    bottom_up = STACK[0, ::-1]
    height, width = bottom_up.shape
    pairs = bottom_up[:, ::2] << 4 | bottom_up[:, 1::2]
    rows = np.pad(pairs, ((0, 0), (0, 1))).tobytes()  # to a multiple of four bytes
    palette = np.arange(16, dtype=np.uint8).repeat(4).tobytes()
    rows_offset = 118
    file_header = struct.pack("<2sI4xI", b"BM", rows_offset + len(rows), rows_offset)
    # Its own size, the picture's size, one plane, four bits a pixel and sixteen colours.
    info_header = struct.pack("<IiiHH16xII", 40, width, height, 1, 4, 16, 0)
    path.write_bytes(file_header + info_header + palette + rows)


def pyramid(path):
    with tifffile.TiffWriter(path, ome=True) as writer:
        writer.write(STACK, subifds=1, metadata={"axes": "ZYX"})
        writer.write(STACK[:, ::2, ::2], subfiletype=1)


def with_a_thumbnail_first(path):
    tifffile.imwrite(path, MASK[::9, ::9], subfiletype=1, metadata=None)
    tifffile.imwrite(path, MASK, append=True, metadata=None)


# For each file's name, what writes it and the labels that it holds.
VALID = {
    "nan_intercept.nii": (nan_intercept, STACK),
    "second.nii": (lambda path: nibabel.save(nibabel.Nifti2Image(STACK, AFFINE), path), STACK),
    "analyze.img": (lambda path: nibabel.save(nibabel.AnalyzeImage(STACK, np.diag([2, 3, 4, 1])), path), STACK),
    "spm.hdr": (lambda path: nibabel.Spm2AnalyzeImage(STACK, AFFINE).to_filename(path), STACK),
    "four_bit.bmp": (four_bit_bmp, STACK[0]),
    "renamed.jpg": (lambda path: Image.fromarray(MASK).save(path, "PNG"), MASK),
    "pyramid.ome.tif": (pyramid, STACK),
    "thumbnail.tif": (with_a_thumbnail_first, MASK),
    "one_block.tif": (lambda path: tifffile.imwrite(path, STACK, imagej=True, truncate=True), STACK),
    "hyperstack.tif": (lambda path: tifffile.imwrite(path, np.stack([STACK] * 2), imagej=True), np.stack([STACK] * 2)),
    "blocks.tif": (lambda path: tifffile.imwrite(path, STACK, volumetric=True, tile=(2, 16, 16)), STACK),
    "one_page.tif": (lambda path: tifffile.imwrite(path, STACK[:1]), STACK[:1]),
}


@pytest.mark.parametrize("name", VALID)
def test_a_valid_file_is_read_and_converted(name, tmp_path):
    write, labels = VALID[name]
    source = tmp_path / "src"
    source.mkdir()
    write(source / name)
    original = rl.read_labels(source / name)
    np.testing.assert_array_equal(original, labels)
    report = rl.convert(source, tmp_path / "dst", mapping={4: 3})
    assert report.ok, report
    assert report.files_checked == 1, report
    out = rl.read_labels(tmp_path / "dst" / name.replace(".jpg", ".png"))
    np.testing.assert_array_equal(out, np.minimum(labels, 3))
    np.testing.assert_array_equal(out.affine, original.affine)


@pytest.mark.parametrize("name", ["compressed.mha", "itk.nrrd", "grey.png", "geo.tif", "plain.h5"])
def test_a_file_whose_name_is_not_utf_8_is_read_and_converted(name, tmp_path):
    VARIANTS[name].write(tmp_path / name)
    path = (tmp_path / name).rename(tmp_path / os.fsdecode(b"M\xfcller" + name.encode()))
    np.testing.assert_array_equal(rl.read_labels(path), VARIANTS[name].labels)
    assert rl.convert(path, tmp_path / "dst", mapping={4: 3}).findings == []


def test_our_own_exception_is_not_blamed_on_the_file(tmp_path, monkeypatch):
    path = tmp_path / "a.png"
    Image.fromarray(MASK).save(path)
    monkeypatch.setattr(png, "SAMPLES", None)
    with pytest.raises(TypeError):
        rl.read_labels(path)
    for report in rl.audit(path), rl.convert(path, tmp_path / "dst", mapping={4: 3}):
        assert not report.ok
        assert "fault in remaplabels" in str(report)
        assert "damaged" not in str(report)
