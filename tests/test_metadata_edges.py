"""What a file says besides its pixels stays true through a rewrite, or is dropped and named."""

import os
import re
import struct
import zlib
from pathlib import Path
from xml.etree import ElementTree

import h5py
import nibabel
import nrrd
import numpy as np
import pytest
import rasterio
import SimpleITK as sitk
import tifffile
from label_files import AFFINE, DESCRIPTION_TAG, WORLD, exif, picture, raster, tiff
from PIL import Image, PngImagePlugin

import remaplabels as rl

pytestmark = [
    pytest.mark.usefixtures("in_a_folder"),
    pytest.mark.filterwarnings("error:.*written without"),
    pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning"),
]
PLANE = np.uint8([[0, 1, 1, 2, 2], [0, 0, 1, 2, 0]])
PREDICTION = PLANE[::-1]  # It is no remap of the plane.
VOLUME = np.arange(30, dtype=np.uint8).reshape(2, 3, 5) % 3
SWAP = {1: 2, 2: 1}
NO_CHANGE = {9: 8}
COLORS = [[9, 9, 9], [0, 0, 200], [0, 200, 0]]
PALETTE = np.ravel(COLORS).tolist()


def made(name, write):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    write(Path(name))
    return name


def convert(source, mapping=SWAP, to=None, **options):
    """Write a file into the folder ``new``, and give the details of the findings as one text."""
    report = rl.convert(source, Path("new", to or Path(source).name), mapping=mapping, workers=1, **options)
    return "\n".join(finding.detail for finding in report.findings)


def remap(source, mapping, dtype=None):
    """Write a remap of a file into the folder ``new`` with ``write_labels``, which sees only the values that occur."""
    original = rl.read_labels(source)
    labels = np.vectorize(lambda value: mapping.get(value, value), [dtype or int])(np.asarray(original))
    rl.write_labels(Path("new", Path(source).name), labels, like=original)


def with_aux_xml(band, labels=PLANE):
    made("a.png", picture(labels))
    Path("a.png.aux.xml").write_text(f"<PAMDataset><PAMRasterBand band='1'>{band}</PAMRasterBand></PAMDataset>")
    return "a.png"


def categories(*names):
    return "<CategoryNames>" + "".join(f"<Category>{name}</Category>" for name in names) + "</CategoryNames>"


def new_categories():
    return [category.text for category in ElementTree.parse("new/a.png.aux.xml").iter("Category")]


def attribute_table(attributes, usages, *rows):
    """GDAL's table. A column's usage is 1 for a count, 2 for a name and 5 for a value."""
    text = "".join(f"<FieldDefn><Usage>{usage}</Usage></FieldDefn>" for usage in usages)
    for row in rows:
        text += "<Row>" + "".join(f"<F>{cell}</F>" for cell in row) + "</Row>"
    return f"<GDALRasterAttributeTable {attributes}>{text}</GDALRasterAttributeTable>"


@pytest.mark.parametrize(
    ("table", "names"),
    [
        (attribute_table('Row0Min="0" BinSize="1"', [2], ["land"], ["water"]), {0: "land", 1: "water"}),
        (attribute_table('BinSize="1"', [2], ["land"], ["water"]), {0: "land", 1: "water"}),
        (attribute_table('Row0Min="0" BinSize="10"', [2], ["land"], ["water"]), {}),
        (attribute_table("", [2], ["land"], ["water"]), {}),
        (attribute_table("", [5, 2, 1], [1, "", 4], [1.5, "marsh", 0], [2, "water"]), {2: "water"}),
    ],
    ids=["rows from 0", "no first row", "ranges", "no values", "odd rows"],
)
def test_an_attribute_table_names_only_the_values_that_it_can_be_said_to(table, names):
    assert rl.read_labels(with_aux_xml(table)).names == names


def test_rows_that_count_from_1_are_not_read_as_if_from_0():
    names = rl.read_labels(with_aux_xml(attribute_table('Row0Min="1" BinSize="1"', [2], ["land"], ["water"]))).names

    assert 0 not in names


def test_a_no_data_value_beside_a_raster_follows_a_remap():
    with_aux_xml("<NoDataValue le_hex_equiv='0000000000000040'>2</NoDataValue>")

    remap("a.png", {2: 7})

    assert ElementTree.parse("new/a.png.aux.xml").findtext(".//NoDataValue") == "7"
    with rasterio.open("new/a.png") as file:
        assert file.nodata == 7


def test_a_no_data_value_that_no_pixel_held_is_dropped_when_a_class_takes_it():
    made("a.tif", raster(PLANE, nodata=9))

    with pytest.warns(UserWarning, match="without its no-data value"):
        remap("a.tif", {2: 9})

    with rasterio.open("new/a.tif") as file:
        assert file.nodata is None


def test_a_no_data_value_that_no_pixel_holds_stays():
    remap(made("a.tif", raster(PLANE, nodata=9)), SWAP)

    with rasterio.open("new/a.tif") as file:
        assert file.nodata == 9


def test_a_name_that_no_pixel_has_stays_unless_a_class_takes_its_value():
    with_aux_xml(categories("land", "water", "forest", "ice", "lava"))

    remap("a.png", {2: 3})

    assert new_categories() == ["land", "water", None, "forest", "lava"]


def test_names_after_one_whose_value_was_taken_are_kept():
    with_aux_xml(categories("land", "ice", "forest", "water"), labels=np.uint8([[0, 2, 3]]))

    remap("a.png", {3: 1})

    assert new_categories() == ["land", "water", "forest"]


@pytest.mark.parametrize(
    ("mapping", "names"),
    [({1: 0}, ["land", None, "forest"]), ({1: 0, 0: 1}, ["water", "land", "forest"])],
    ids=["joins it", "replaces it"],
)
def test_0_takes_the_name_of_a_class_only_if_that_replaces_it(mapping, names):
    remap(with_aux_xml(categories("land", "water", "forest")), mapping)

    assert new_categories() == names


@pytest.mark.parametrize("value", [-1, 2**16])
def test_categories_are_dropped_and_named_where_a_new_value_can_have_no_row(value):
    made("a.tif", picture(PLANE))
    band = categories("land", "water", "forest")
    Path("a.tif.aux.xml").write_text(f"<PAMDataset><PAMRasterBand band='1'>{band}</PAMRasterBand></PAMDataset>")

    with pytest.warns(UserWarning, match="without the names of its values"):
        remap("a.tif", {2: value})

    assert os.listdir("new") == ["a.tif"]


def test_a_colour_table_beside_a_raster_follows_a_remap():
    entries = "".join(f"<Entry c1='{r}' c2='{g}' c3='{b}' c4='255'/>" for r, g, b in COLORS)

    remap(with_aux_xml(f"<ColorTable>{entries}</ColorTable>"), {1: 4, 2: 1})

    rows = [[int(entry.get(f"c{n}")) for n in "123"] for entry in ElementTree.parse("new/a.png.aux.xml").iter("Entry")]
    assert len(rows) == 5
    assert [rows[0], rows[4], rows[1]] == COLORS


@pytest.mark.parametrize(("scale", "is_written"), [(1, True), (0.5, False)])
def test_a_scale_beside_a_raster_fails_a_remap_unless_it_changes_nothing(scale, is_written):
    convert(with_aux_xml(f"<Offset>0</Offset><Scale>{scale}</Scale>"))

    assert os.path.exists("new/a.png") == is_written


def test_an_aux_xml_that_is_written_anew_is_not_said_to_be_dropped():
    assert convert(with_aux_xml(categories("land", "water", "forest"))) == ""


def test_an_aux_xml_is_not_copied_as_it_is_beside_a_prediction():
    rl.write_labels("new/a.png", PREDICTION, like=with_aux_xml(categories("land", "water", "forest")))

    assert os.listdir("new") == ["a.png"]


def test_a_world_file_gets_the_usual_extension_of_the_new_format():
    convert(made("a.png", picture(PLANE, beside={".pgw": WORLD})), to="a.tif")

    assert sorted(os.listdir("new")) == ["a.tfw", "a.tif"]


def test_a_projection_file_goes_along_with_an_array():
    np.save("a.npy", PLANE)
    Path("a.prj").write_text("LOCAL_CS[]")

    assert convert("a.npy") == ""
    assert sorted(os.listdir("new")) == ["a.npy", "a.prj"]


def labelme_folder(names, labels=PLANE):
    made("case/label.png", picture(labels))
    Path("case/label_names.txt").write_text(names)
    return "case/label.png"


def test_labelmes_line_for_ignored_pixels_names_no_value():
    names = rl.read_labels(labelme_folder("__ignore__\n_background_\ncat\ndog\n")).names

    assert names == {0: "_background_", 1: "cat", 2: "dog"}


def test_labelmes_names_follow_a_remap_and_have_no_line_for_255():
    assert convert(labelme_folder("_background_\ncat\ndog\n"), {1: 255, 2: 1}) == ""

    assert Path("new/label_names.txt").read_text() == "_background_\ndog\n"


def test_writing_another_mask_again_leaves_labelmes_names():
    labelme_folder("_background_\ncat\ndog\n")

    rl.write_labels(made("case/other.png", picture(PLANE)), PREDICTION)

    assert Path("case/label_names.txt").read_text() == "_background_\ncat\ndog\n"


def test_a_mask_band_that_was_left_beside_an_equal_file_is_removed():
    rl.write_labels("a.png", PLANE)
    made("a.png.msk", tiff(PLANE))

    rl.write_labels("a.png", PLANE)

    assert os.listdir() == ["a.png"]


@pytest.mark.parametrize(("mapping", "values"), [({0: 1, 1: 0}, [1, 0, 2]), ({0: 5, 1: 0}, [5, 0, 2])])
def test_the_colour_of_0_moves_like_any_other(mapping, values):
    remap(made("a.png", picture(PLANE, palette=PALETTE)), mapping)

    assert np.reshape(Image.open("new/a.png").getpalette(), (-1, 3))[values].tolist() == COLORS


@pytest.mark.parametrize("value", [-1, 300])
def test_a_palette_is_dropped_and_named_where_a_new_value_cannot_index_it(value):
    original = rl.read_labels(made("a.png", picture(np.uint8([[0, 1, 2]]), palette=PALETTE)))

    with pytest.warns(UserWarning, match="without its palette"):
        rl.write_labels("new.tif", np.array([[0, 1, value]]), like=original)

    with tifffile.TiffFile("new.tif") as file:
        assert file.asarray().tolist() == [[0, 1, value]]
        assert file.pages[0].colormap is None


def test_a_picture_of_one_bit_keeps_its_palette():
    made("a.png", picture(np.uint8([[0, 1]]), palette=PALETTE[:6], bits=1))

    remap("a.png", {0: 1, 1: 0})

    image = Image.open("new/a.png")
    assert np.array(image).tolist() == [[1, 0]]
    assert np.array(image.convert("RGB")).tolist() == [COLORS[:2]]


def png_with(*chunks, labels=PLANE):
    info = PngImagePlugin.PngInfo()
    for kind, data in chunks:
        info.add(kind, data)
    return made("a.png", picture(labels, pnginfo=info))


@pytest.mark.parametrize(
    ("kind", "data", "is_kept"),
    [
        (b"prVt", b"own", True),  # A small last letter says that it holds whatever becomes of the pixels.
        (b"tIME", struct.pack(">H5B", 2026, 1, 2, 3, 4, 5), True),
        (b"prVT", b"own", False),
        (b"sBIT", b"\2", False),
    ],
)
def test_a_chunk_that_may_depend_on_the_values_is_dropped_and_named_by_a_remap_alone(kind, data, is_kept):
    png_with((kind, data))

    dropped = convert("a.png")
    convert("a.png", NO_CHANGE, to="same.png")

    assert (kind + data in Path("new/a.png").read_bytes()) == is_kept
    assert (kind.decode() in dropped) != is_kept
    assert kind + data in Path("new/same.png").read_bytes()


def test_a_text_that_names_the_old_values_is_named_though_another_is_kept():
    dropped = convert(png_with((b"tEXt", b"Author\0someone"), (b"tEXt", b"Note\0Key 1=water")))

    assert "its text 'Note'" in dropped
    assert Image.open("new/a.png").info == {"Author": "someone"}


@pytest.mark.parametrize(("text", "is_kept"), [("version: 2", True), ("water: 1, forest: 2", False)])
def test_one_number_in_a_note_is_a_setting_and_two_are_classes(text, is_kept):
    convert(png_with((b"tEXt", b"Note\0" + text.encode())))

    assert ("Note" in Image.open("new/a.png").info) == is_kept


@pytest.mark.parametrize(
    ("across", "down", "unit", "resolution"),
    [(1000, 2000, 1, (1000, 2000)), (1, 1, 1, (1, 1)), (1, 2, 0, None), (0, 2000, 1, None), (1000, 0, 1, None)],
)
def test_a_png_has_a_resolution_only_if_that_is_in_metres_and_above_0(across, down, unit, resolution):
    made("a.png", picture(PLANE))
    data = Path("a.png").read_bytes()
    body = b"pHYs" + struct.pack(">IIB", across, down, unit)
    at = data.index(b"IDAT") - 4
    Path("a.png").write_bytes(data[:at] + struct.pack(">I13sI", 9, body, zlib.crc32(body)) + data[at:])

    assert rl.read_labels("a.png").resolution == resolution


def test_a_png_loses_nothing_as_a_tiff_which_holds_its_resolution_and_its_no_data():
    assert convert(made("a.png", picture(PLANE, dpi=(254, 127), transparency=9)), to="a.tif") == ""

    assert Image.open("new/a.tif").info["dpi"] == (254, 127)
    with rasterio.open("new/a.tif") as file:
        assert file.nodata == 9


@pytest.mark.parametrize(
    ("name", "write", "lost"),
    [
        ("a.png", picture(PLANE, dpi=(254, 127)), "its resolution"),
        ("a.png", picture(PLANE, dpi=(254, 127), exif=exif(1)), "its EXIF data"),
        ("a.gif", picture(PLANE, comment=b"drawn twice"), "its comment"),
        ("a.npz", lambda path: np.savez(path, label=PLANE, image=PLANE / 7), "its array 'image'"),
    ],
)
def test_what_a_bare_array_cannot_hold_is_named(name, write, lost):
    assert lost in convert(made(name, write), to="a.npy")


def test_a_gif_has_no_resolution():
    assert rl.read_labels(made("a.gif", picture(PLANE))).resolution is None


@pytest.mark.parametrize(
    ("write", "lost"),
    [
        (raster(PLANE, transform=None, crs=None, then=lambda file: file.write_mask(PLANE > 0)), "its mask band"),
        (tiff(VOLUME, imagej=True, metadata={"axes": "ZYX", "unit": "um"}), "its voxel size"),
        (tiff(VOLUME, imagej=True, metadata={"axes": "ZYX", "spacing": 2}), "its voxel size"),
        (tiff(VOLUME, imagej=True, metadata={"axes": "ZYX", "cf": 0, "c0": 1, "c1": 2}), "the scale of its values"),
    ],
    ids=["mask", "unit", "spacing", "calibration"],
)
def test_a_tiff_is_not_converted_to_an_array_that_would_lose_its_size_or_its_meaning(write, lost):
    assert f"would lose {lost}" in convert(made("a.tif", write), NO_CHANGE, to="a.npy")
    assert not os.path.exists("new/a.npy")


def test_an_imagej_stack_that_is_measured_in_pixels_is_converted_to_an_array():
    convert(made("a.tif", tiff(VOLUME, imagej=True, metadata={"axes": "ZYX", "unit": "pixel"})), to="a.npy")

    assert np.load("new/a.npy")[0, 0].tolist() == [0, 2, 1, 0, 2]


def test_a_mask_band_is_written_inside_a_geotiff():
    remap(made("a.tif", raster(PLANE, then=lambda file: file.write_mask(PLANE > 0))), SWAP)

    assert os.listdir("new") == ["a.tif"]
    with rasterio.open("new/a.tif") as file:
        assert file.read_masks(1)[0].tolist() == [0, 255, 255, 255, 255]


def test_a_remap_of_an_archive_keeps_the_name_of_its_array_whatever_that_is():
    np.savez("a.npz", arr_0=PLANE)

    remap("a.npz", SWAP)

    assert list(np.load("new/a.npz")) == ["arr_0"]


def test_a_prediction_is_named_as_the_label_that_it_is_like():
    np.savez("a.npz", gt=PLANE, image=PLANE / 7)

    rl.write_labels("new.npz", PREDICTION, like="a.npz")

    assert np.load("new.npz")["gt"].tolist() == PREDICTION.tolist()


@pytest.mark.parametrize("present", [["label"], ["image", "depth"]])
def test_an_array_is_written_as_label_if_that_replaces_only_a_lone_label(present):
    np.savez("a.npz", **dict.fromkeys(present, PLANE))

    rl.write_labels("a.npz", PREDICTION)

    assert np.load("a.npz")["label"].tolist() == PREDICTION.tolist()
    assert set(np.load("a.npz")) == {"label", *present}


def test_a_label_beside_one_other_array_is_not_replaced_unasked():
    np.savez("a.npz", label=PLANE, image=PLANE / 7)

    with pytest.raises(rl.LabelFileError, match="an array named 'label' already"):
        rl.write_labels("a.npz", PREDICTION)


@pytest.mark.parametrize("key", [None, "label"])
def test_a_remap_under_its_own_key_replaces_an_archive_whole(key):
    np.savez("a.npz", label=PLANE, image=PLANE / 7)
    np.savez("new.npz", depth=PLANE / 9)

    rl.write_labels("new.npz", PLANE * 2, like="a.npz", key=key)

    assert set(np.load("new.npz")) == {"label", "image"}


def test_a_remap_under_a_new_key_joins_the_arrays_that_are_there():
    np.savez("a.npz", label=PLANE)
    np.savez("new.npz", depth=PLANE / 9)

    rl.write_labels("new.npz", PLANE * 2, like="a.npz", key="fixed")

    assert set(np.load("new.npz")) == {"depth", "fixed"}


def hdf5_with(attributes=None, **options):
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("label", data=PLANE, **options).attrs.update(attributes or {})
    return "a.h5"


def test_the_other_arrays_of_an_hdf5_file_are_named_when_they_are_left_behind():
    with h5py.File(hdf5_with(), "a") as file:
        file["raw"] = PLANE / 7

    dropped = convert("a.h5", to="a.npy")

    assert "its array 'raw'" in dropped
    assert "'label'" not in dropped


def test_the_names_in_an_hdf5_label_are_dropped_by_a_remap_alone():
    hdf5_with({"affine": np.eye(4), "class_names": ["land", "water", "forest"]})

    convert("a.h5")
    convert("a.h5", NO_CHANGE, to="same.h5")

    with h5py.File("new/a.h5") as swapped, h5py.File("new/same.h5") as same:
        assert list(swapped["label"].attrs) == ["affine"]
        assert list(same["label"].attrs) == ["affine", "class_names"]


def test_a_prediction_in_an_hdf5_file_leaves_the_attributes_of_the_file():
    with h5py.File(hdf5_with(), "a") as file:
        file.attrs["class_names"] = ["land", "water", "forest"]

    rl.write_labels("a.h5", PREDICTION, key="prediction")

    with h5py.File("a.h5") as file:
        assert file.attrs["class_names"].tolist() == ["land", "water", "forest"]


def test_the_names_of_an_hdf5_enum_are_dropped_by_a_remap_alone():
    members = {"land": 0, "water": 1, "forest": 2}
    hdf5_with(dtype=h5py.enum_dtype(members, basetype="u1"))

    assert "the names of its values" in convert("a.h5")
    assert convert("a.h5", NO_CHANGE, to="same.h5") == ""

    with h5py.File("new/a.h5") as swapped, h5py.File("new/same.h5") as same:
        assert h5py.check_enum_dtype(swapped["label"].dtype) is None
        assert h5py.check_enum_dtype(same["label"].dtype) == members


def test_an_hdf5_label_keeps_its_chunks_and_its_checksum():
    convert(hdf5_with(chunks=(1, 5), fletcher32=True))

    with h5py.File("new/a.h5") as file:
        assert file["label"].chunks == (1, 5)
        assert file["label"].fletcher32


def test_an_hdf5_label_that_was_packed_into_two_bits_takes_larger_values():
    convert(hdf5_with(scaleoffset=2), {2: 200})

    with h5py.File("new/a.h5") as file:
        assert file["label"][0].tolist() == [0, 1, 1, 200, 200]


def test_an_hdf5_label_is_replaced_by_one_of_another_shape():
    rl.write_labels(hdf5_with(), np.uint8([[2, 1, 0, 1, 2]]))

    with h5py.File("a.h5") as file:
        assert file["label"][()].tolist() == [[2, 1, 0, 1, 2]]


def test_a_label_is_not_written_through_a_link_into_another_file():
    with h5py.File("links.h5", "w") as file:
        file["label"] = h5py.ExternalLink(os.path.abspath(hdf5_with()), "label")

    with pytest.raises(rl.LabelFileError, match="a link to another file"):
        rl.write_labels("links.h5", PREDICTION, key="label")

    with h5py.File("a.h5") as file:
        assert file["label"][()].tolist() == PLANE.tolist()


def metaimage_with(fields):
    header = f"NDims = 2\nDimSize = 5 2\n{fields}\nElementType = MET_UCHAR\nElementDataFile = LOCAL\n"
    Path("a.mha").write_bytes(header.encode() + PLANE.tobytes())
    return "a.mha"


def test_the_fields_of_a_metaimage_that_name_its_values_are_dropped_and_named_by_a_remap_alone():
    metaimage_with("Key = 1=water\nAuthor = someone")

    assert "its field 'Key'" in convert("a.mha")
    assert convert("a.mha", NO_CHANGE, to="same.mha") == ""

    assert not sitk.ReadImage("new/a.mha").HasMetaDataKey("Key")
    assert sitk.ReadImage("new/a.mha").GetMetaData("Author") == "someone"
    assert sitk.ReadImage("new/same.mha").GetMetaData("Key") == "1=water"


def test_a_metaimage_with_only_a_grid_loses_nothing_as_a_nrrd_and_back():
    assert convert(metaimage_with("ElementSpacing = 2 3\nITK_InputFilterName = MetaImageIO"), to="a.nrrd") == ""
    os.rename("new/a.nrrd", "a.nrrd")
    assert convert("a.nrrd", to="a.mha") == ""


@pytest.mark.parametrize(("slope", "is_written"), [(1, True), (0.5, False)])
def test_a_slope_in_a_metaimage_fails_a_remap_unless_it_changes_nothing(slope, is_written):
    convert(metaimage_with(f"ElementToIntensityFunctionSlope = {slope}"))

    assert os.path.exists("new/a.mha") == is_written


def test_the_notes_of_a_nrrd_that_name_its_values_are_dropped_by_a_remap_alone():
    lines = "NRRD0005\n# drawn twice\ntype: uint8\ndimension: 2\nsizes: 5 2\nencoding: raw\nKey:=1=water\nSite:=a:b\n\n"
    Path("a.nrrd").write_bytes(lines.encode() + PLANE.tobytes())

    assert "its field 'Key'" in convert("a.nrrd")
    assert convert("a.nrrd", NO_CHANGE, to="same.nrrd") == ""

    assert "Key" not in nrrd.read_header("new/a.nrrd")
    assert nrrd.read_header("new/a.nrrd")["Site"] == "a:b"
    assert b"\n# drawn twice\n" in Path("new/a.nrrd").read_bytes()
    assert nrrd.read_header("new/same.nrrd")["Key"] == "1=water"


def test_merged_segments_keep_the_colour_of_the_first_and_the_bounds_of_neither():
    header = {}
    for number, (name, color) in enumerate([("liver", "1 0 0"), ("tumor", "0 1 0")]):
        fields = {"Name": name, "LabelValue": str(number + 1), "Color": color, "Extent": "0 1 0 1 0 1", "Tags": name}
        header.update({f"Segment{number}_{field}": text for field, text in fields.items()})
    nrrd.write("a.seg.nrrd", VOLUME, header)

    remap("a.seg.nrrd", {2: 1})

    written = {name: text for name, text in nrrd.read_header("new/a.seg.nrrd").items() if name.startswith("Segment")}
    assert written == {"Segment0_Name": "liver + tumor", "Segment0_LabelValue": "1", "Segment0_Color": "1 0 0"}


def test_layers_are_named_when_a_format_takes_them_for_an_axis():
    nrrd.write("a.nrrd", np.stack([VOLUME, VOLUME]), {"kinds": ["list", "domain", "domain", "domain"]})

    with pytest.warns(UserWarning, match="without its layers"):
        rl.write_labels("a.npy", rl.read_labels("a.nrrd"))


def nifti_with(labels=VOLUME, extension=None, **fields):
    image = nibabel.Nifti1Image(labels, AFFINE)
    for name, value in fields.items():
        image.header[name] = value
    if extension is not None:
        image.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", extension))
    nibabel.save(image, "a.nii")
    return "a.nii"


def test_the_display_range_and_the_colour_table_of_a_nifti_are_cleared_by_a_remap_alone():
    nifti_with(cal_min=1, cal_max=2, aux_file=b"organs.lut")

    convert("a.nii")
    convert("a.nii", NO_CHANGE, to="same.nii")

    fields = "cal_min", "cal_max", "aux_file"
    assert [nibabel.load("new/a.nii").header[name].item() for name in fields] == [0, 0, b""]
    assert [nibabel.load("new/same.nii").header[name].item() for name in fields] == [1, 2, b"organs.lut"]


@pytest.mark.parametrize(("step", "is_named"), [(2, True), (1, False), (0, False)])
def test_the_time_step_of_a_series_is_named_when_it_is_left_behind(step, is_named):
    nifti_with(np.stack([VOLUME, VOLUME], axis=-1), pixdim=[1, 1.5, 2, 3, step, 1, 1, 1])

    assert ("the spacing of its fourth axis" in convert("a.nii", to="a.nrrd")) == is_named


def test_a_volume_has_no_time_step_to_lose():
    assert convert(nifti_with(pixdim=[1, 1.5, 2, 3, 2.5, 1, 1, 1]), to="a.nrrd") == ""


def test_a_structured_comment_in_a_nifti_is_dropped_by_a_remap_though_it_starts_with_a_blank():
    assert "its extension of code 6" in convert(nifti_with(extension=b'\n["background", "liver", "tumor"]'))
    assert nibabel.load("new/a.nii").header.extensions == []


def test_the_row_of_a_class_that_became_background_leaves_a_niftis_table():
    rows = b'<Label Key="1">liver</Label><Label Key="2">tumor</Label><Label Key="3">bone</Label>'

    remap(nifti_with(extension=b"<LabelTable>" + rows + b"</LabelTable>"), {1: 0, 2: 3})

    (table,) = nibabel.load("new/a.nii").header.extensions
    assert table.content == b'<LabelTable><Label Key="3">tumor</Label></LabelTable>'


def test_a_nifti_2_stays_one_so_that_its_affine_keeps_every_digit():
    affine = np.diag([1, 1, 1, 1.0])
    affine[0, 3] = 123456789.125
    nibabel.save(nibabel.Nifti2Image(VOLUME, affine), "a.nii")

    remap("a.nii", SWAP)

    assert nibabel.load("new/a.nii").affine[0, 3] == 123456789.125


@pytest.mark.parametrize("dry_run", [False, True])
def test_a_file_that_is_new_is_counted_as_written(dry_run):
    made("a.png", picture(PLANE))

    (summary,) = rl.convert("a.png", "new/a.png", mapping=SWAP, dry_run=dry_run, workers=1).summary

    assert re.match("(Wrote|Would write) 1 file to ", summary)
    assert "already" not in summary


def test_a_conversion_removes_the_world_file_of_the_output_that_it_replaces():
    made("new/a.png", picture(PREDICTION, beside={".pgw": WORLD}))

    convert(made("a.png", picture(PLANE)), overwrite=True)

    assert os.listdir("new") == ["a.png"]


def test_a_prediction_for_a_geotiff_removes_the_world_file_of_the_one_that_it_replaces():
    made("new/a.tif", picture(PLANE, beside={".tfw": "1 0 0 -1 5 5"}))

    rl.write_labels("new/a.tif", PREDICTION, like=made("a.tif", raster(PLANE)))

    assert os.listdir("new") == ["a.tif"]


def test_a_dry_run_leaves_nothing_in_the_temporary_folder(monkeypatch):
    os.mkdir("temporary")
    monkeypatch.setattr("tempfile.tempdir", os.path.abspath("temporary"))

    convert(made("a.png", picture(PLANE)), dry_run=True)

    assert os.listdir("temporary") == []


@pytest.mark.parametrize(
    ("resolution", "unit", "a_metre"),
    [((254, 127), "inch", (10000, 5000)), ((0.005, 0.0025), "centimeter", (0.5, 0.25)), ((0, 0), "inch", None)],
)
def test_the_resolution_of_a_tiff_is_in_pixels_a_metre(resolution, unit, a_metre):
    tifffile.imwrite("a.tif", PLANE, resolution=resolution, resolutionunit=unit)

    assert rl.read_labels("a.tif").resolution == pytest.approx(a_metre)


@pytest.mark.parametrize(("text", "is_kept"), [("drawn twice", True), ("1=water, 2=forest", False)])
def test_the_description_of_a_tiff_is_dropped_and_named_if_it_names_the_old_values(text, is_kept):
    dropped = convert(made("a.tif", tiff(PLANE, description=text, metadata=None)))

    assert (Image.open("new/a.tif").tag_v2.get(DESCRIPTION_TAG) == text) == is_kept
    assert ("its description" in dropped) != is_kept


def test_what_was_given_to_tifffile_is_kept_unless_it_names_the_old_values():
    made("a.tif", tiff(VOLUME, metadata={"axes": "ZYX", "site": "Ulm", "classes": ["land", "water", "forest"]}))

    assert "the 'classes' in its description" in convert("a.tif")

    with tifffile.TiffFile("new/a.tif") as file:
        assert file.shaped_metadata == ({"shape": [2, 3, 5], "axes": "ZYX", "site": "Ulm"},)


@pytest.mark.parametrize(("descriptions", "is_named"), [(["first", "first"], False), (["first", "second"], True)])
def test_what_only_a_later_page_says_is_named_when_it_is_dropped(descriptions, is_named):
    with tifffile.TiffWriter("a.tif") as file:
        for description in descriptions:
            file.write(PLANE, description=description, metadata=None)

    assert ("the ImageDescription tag of its later pages" in convert("a.tif")) == is_named


def test_the_range_that_imagej_displays_follows_a_remap():
    made("a.tif", tiff(VOLUME, imagej=True, metadata={"axes": "ZYX", "min": 0, "max": 2, "note": "a=b"}))

    remap("a.tif", {0: 3, 2: 9})

    with tifffile.TiffFile("new/a.tif") as file:
        assert (file.imagej_metadata["min"], file.imagej_metadata["max"]) == (1, 9)


def ome_of(path):
    """The attributes of the pixels of an OME-TIFF, and the names of its channels."""
    pixels = ElementTree.fromstring(tifffile.tiffcomment(path)).find("{*}Image/{*}Pixels")
    return pixels.attrib, [channel.get("Name") for channel in pixels.iterfind("{*}Channel")]


def test_a_remap_of_an_ome_tiff_keeps_the_name_of_its_channel():
    made("a.ome.tif", tiff(VOLUME, metadata={"axes": "ZYX", "Channel": {"Name": "nuclei"}}))

    remap("a.ome.tif", SWAP)

    pixels, channels = ome_of("new/a.ome.tif")
    assert channels == ["nuclei"]
    assert pixels["BigEndian"] == "false"


@pytest.mark.parametrize(
    ("axes", "sizes"), [("ZYX", "211"), ("TYX", "112"), ("CYX", "121")], ids=["depth", "time", "channels"]
)
def test_a_prediction_has_the_axes_of_an_ome_image_and_not_the_names_of_its_channels(axes, sizes):
    names = ["DAPI", "GFP"][: int(sizes[1])]
    made("a.ome.tif", tiff(VOLUME, metadata={"axes": axes, "Channel": {"Name": names}}))

    rl.write_labels("new.ome.tif", VOLUME[:, :, ::-1] * VOLUME, like="a.ome.tif")

    pixels, channels = ome_of("new.ome.tif")
    assert pixels["SizeZ"] + pixels["SizeC"] + pixels["SizeT"] == sizes
    assert channels == [None] * len(names)


def test_a_prediction_for_an_imagej_series_has_frames_and_not_slices():
    made("a.tif", tiff(VOLUME, imagej=True, metadata={"axes": "TYX"}))

    rl.write_labels("new.tif", VOLUME[:, :, ::-1] * VOLUME, like="a.tif")

    with tifffile.TiffFile("new.tif") as file:
        assert file.series[0].axes == "TYX"


def test_each_label_keeps_its_own_world_file_among_others_of_like_names():
    made("src/1/bare.png", picture(PLANE))
    for stem in "a.x", "a.y":
        made(f"src/2/{stem}.png", picture(PLANE))
        Path(f"src/2/{stem}.PgW").write_text(WORLD)

    rl.convert("src", "new", mapping=SWAP, workers=1)

    assert sorted(os.listdir("new/2")) == ["a.x.PgW", "a.x.png", "a.y.PgW", "a.y.png"]


def test_a_mask_band_beside_a_picture_goes_with_a_remap_and_not_with_a_prediction():
    made("a.png.msk", tiff(PLANE))
    made("a.png", picture(PLANE))

    remap("a.png", SWAP)
    rl.write_labels("new/prediction.png", PREDICTION, like="a.png")

    assert sorted(os.listdir("new")) == ["a.png", "a.png.msk", "prediction.png"]


def test_a_prediction_takes_no_text_and_no_transparent_colour_from_a_png():
    info = PngImagePlugin.PngInfo()
    info.add_text("Author", "someone")
    made("a.png", picture(np.dstack([PLANE] * 3), pnginfo=info, transparency=(1, 1, 1)))

    rl.write_labels("new.png", np.dstack([PREDICTION] * 3), like="a.png")

    assert Image.open("new.png").info == {}


def test_an_international_text_that_names_the_old_values_is_dropped_and_named():
    assert "its text 'Note'" in convert(png_with((b"iTXt", b"Note\0\0\0\0\0" + b"1=water")))


def test_0_may_be_the_no_data_value_of_a_png():
    remap(made("a.png", picture(PLANE, transparency=2)), {0: 2, 2: 0})

    assert Image.open("new/a.png").info["transparency"] == 0


def test_a_resolution_from_a_tiff_is_written_into_a_png():
    convert(made("a.tif", tiff(PLANE, resolution=(254, 127), resolutionunit="inch")), to="a.png")

    assert Image.open("new/a.png").info["dpi"] == (254, 127)


def test_categories_are_dropped_when_the_colours_of_a_picture_are_remapped():
    colors = np.dstack([PLANE] * 3)

    with pytest.warns(UserWarning, match="without the names of its values"):
        rl.write_labels("new/a.png", colors * 2, like=with_aux_xml(categories("land"), labels=colors))

    assert os.listdir("new") == ["a.png"]


def test_statistics_are_dropped_when_only_no_data_changes():
    made("a.tif", raster(PLANE, nodata=2, then=lambda file: file.update_tags(1, STATISTICS_MAXIMUM="1")))

    assert "its statistics" in convert("a.tif", NO_CHANGE, ignore_index=255)


def test_a_palette_of_16_bits_follows_a_class_to_a_large_value():
    colormap = np.zeros((3, 2**16), np.uint16)
    colormap[:, :3] = np.transpose(COLORS) * 257

    remap(made("a.tif", tiff(PLANE.astype(np.uint16), photometric="palette", colormap=colormap)), {2: 1000})

    with rasterio.open("new/a.tif") as file:
        assert file.colormap(1)[1000] == (0, 200, 0, 255)


def test_a_palette_that_a_tiff_stores_in_8_bits_is_read_as_it_is():
    colormap = np.zeros((3, 256), np.uint16)
    colormap[:, 1] = 255, 128, 0

    file = rl.read_labels(made("a.tif", tiff(PLANE, photometric="palette", colormap=colormap)))

    assert file.palette[1].tolist() == [255, 128, 0]


def kinds_of_bands(path):
    with rasterio.open(path) as file:
        return [kind.name for kind in file.colorinterp]


@pytest.mark.parametrize(
    ("name", "channels", "options", "kinds"),
    [
        ("a.png", 3, {}, ["red", "green", "blue"]),
        ("a.png", 4, {}, ["red", "green", "blue", "alpha"]),
        ("a.tif", 3, {"photometric": "rgb"}, ["red", "green", "blue"]),
        ("a.tif", 4, {"photometric": "rgb", "extrasamples": [0]}, ["red", "green", "blue", "undefined"]),
        ("a.tif", 3, {"photometric": "minisblack", "planarconfig": "contig"}, ["gray", "undefined", "undefined"]),
    ],
)
def test_the_bands_of_a_tiff_are_colours_only_if_those_of_its_original_were(name, channels, options, kinds):
    labels = np.dstack([PLANE] * channels)
    if name == "a.png":
        made(name, picture(labels))
    else:
        made(name, tiff(labels, **options))

    rl.write_labels("new.tif", rl.read_labels(name))

    assert kinds_of_bands("new.tif") == kinds


def test_the_highest_value_in_a_tiffs_tags_is_dropped_by_a_remap_alone_and_its_colour_profile_by_neither():
    made("a.tif", tiff(PLANE, extratags=[("MaxSampleValue", "H", 1, 2), ("InterColorProfile", 7, 7, b"profile")]))

    assert "its MaxSampleValue tag" in convert("a.tif", {2: 9})
    assert convert("a.tif", NO_CHANGE, to="same.tif") == ""

    with tifffile.TiffFile("new/a.tif") as file:
        assert "MaxSampleValue" not in file.pages[0].tags
        assert file.pages[0].tags["InterColorProfile"].value == b"profile"


@pytest.mark.parametrize(
    ("name", "value", "is_kept"), [("Info", "drawn twice", True), ("LUTs", [np.zeros((3, 256), np.uint8)], False)]
)
def test_imagejs_binary_metadata_is_dropped_by_a_remap_if_it_has_a_colour_table(name, value, is_kept):
    convert(made("a.tif", tiff(VOLUME, imagej=True, metadata={"axes": "ZYX", name: value})))

    with tifffile.TiffFile("new/a.tif") as file:
        assert (name in file.imagej_metadata) == is_kept


def test_a_prediction_does_not_claim_the_software_of_its_image():
    rl.write_labels("new.tif", PREDICTION, like=made("a.tif", tiff(PLANE, software="scanner")))

    with tifffile.TiffFile("new.tif") as file:
        assert file.pages[0].software != "scanner"
