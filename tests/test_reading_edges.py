"""The pixels of files that are laid out in a less usual way, and the refusal of those that only look sound."""

import struct
from pathlib import Path

import h5py
import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
from label_files import ORIENTATION_TAG, picture, raster
from PIL import Image

import remaplabels as rl

pytestmark = [
    pytest.mark.usefixtures("in_a_folder"),
    pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning"),
]
PLANE = np.uint8([[0, 1, 1, 2, 2], [0, 0, 1, 2, 0]])
VOLUME = np.arange(30, dtype=np.uint8).reshape(2, 3, 5) % 3
COLORS = np.stack([PLANE, PLANE + 10, PLANE + 20], axis=-1)
SWAP = {1: 2, 2: 1}
ORGANS = rl.Convention.from_names(["background", "liver", "spleen"])


def made(name, write):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    write(Path(name))
    return name


def read(path, **options):
    return np.asarray(rl.read_labels(path, **options)).tolist()


def converted(source, target, mapping=SWAP):
    assert rl.convert(source, target, mapping=mapping, workers=1).ok
    return target


@pytest.mark.parametrize(
    ("arrays", "labels"),
    [
        ({"arr_0": [[0, 1]], "spacing": [5, 6]}, [[0, 1]]),
        ({"arr_0": [[0, 1]], "labels": [5, 6]}, [[0, 1]]),
        ({"points": [0, 1]}, [0, 1]),
    ],
)
def test_an_array_of_one_axis_is_the_label_only_if_there_is_no_other(arrays, labels):
    np.savez("a.npz", **arrays)

    assert read("a.npz") == labels


def test_an_hdf5_label_whose_pixels_are_in_another_file_is_refused():
    layout = h5py.VirtualLayout((2, 5), np.uint8)
    layout[:] = h5py.VirtualSource("missing.h5", "label", (2, 5))  # HDF5 would read that as all 0.
    with h5py.File("a.h5", "w") as file:
        file.create_virtual_dataset("label", layout)

    with pytest.raises(rl.LabelFileError, match="are in other files"):
        rl.read_labels("a.h5")


@pytest.mark.parametrize("array", [np.zeros((0, 5), np.uint8), np.uint8(3), np.ones((2, 5), complex)])
def test_an_array_that_is_empty_or_not_of_real_numbers_is_refused(array):
    np.save("a.npy", array)

    with pytest.raises(rl.LabelFileError, match="which are not labels"):
        rl.read_labels("a.npy")


def test_a_nrrd_of_colours_has_them_on_its_last_axis():
    nrrd.write("a.nrrd", np.moveaxis(COLORS, -1, 0), {"kinds": ["RGB-color", "domain", "domain"]})

    assert read("a.nrrd") == COLORS.tolist()


def test_a_nifti_of_colours_has_them_on_its_last_axis():
    records = COLORS.view([("R", "u1"), ("G", "u1"), ("B", "u1")])
    nibabel.save(nibabel.Nifti1Image(records, np.eye(4)), "a.nii")

    assert read("a.nii") == COLORS[:, :, np.newaxis].tolist()


@pytest.mark.parametrize("channels", [2, 3])
def test_a_metaimage_of_vectors_has_them_on_its_last_axis(channels):
    sitk.WriteImage(sitk.GetImageFromArray(COLORS[..., :channels], isVector=True), "a.mha")

    assert read("a.mha") == COLORS[..., :channels].tolist()


@pytest.mark.parametrize(
    ("fields", "body"),
    [
        ("encoding: raw\nbyte skip: -1", b"skipped" + struct.pack("<4h", 1, 2, 3, 300)),
        ("encoding: raw\nline skip: 1\nbyte skip: 2", b"a line\n.." + struct.pack("<4h", 1, 2, 3, 300)),
        ("encoding: ascii\nbyte skip: 2", b"9 1 2 3 300"),
    ],
    ids=["at the end", "lines and bytes", "text"],
)
def test_a_nrrd_is_read_from_where_its_header_says(fields, body):
    header = f"NRRD0005\ntype: short\ndimension: 2\nsizes: 2 2\nendian: little\n{fields}\n\n"
    Path("a.nrrd").write_bytes(header.encode() + body)

    assert read("a.nrrd") == [[1, 3], [2, 300]]


def metaimage(fields, body):
    Path("a.mha").write_bytes(f"NDims = 2\nDimSize = 2 2\n{fields}\nElementDataFile = LOCAL\n".encode() + body)
    return "a.mha"


def test_a_metaimage_of_text_is_not_read_as_bytes():
    with pytest.raises(rl.LabelFileError, match="its pixels are text"):
        rl.read_labels(metaimage("BinaryData = False\nElementType = MET_USHORT", b"0 1 2 1\n"))


def test_a_metaimage_may_call_its_type_an_array():
    assert read(metaimage("ElementType = MET_UCHAR_ARRAY", bytes([0, 1, 2, 1]))) == [[0, 1], [2, 1]]


def scaled_nifti(stored, slope, intercept=0):
    image = nibabel.Nifti1Image(np.int16([[stored]]), np.eye(4))
    data = bytearray(image.to_bytes())
    struct.pack_into("=2f", data, nibabel.Nifti1Header.template_dtype.fields["scl_slope"][1], slope, intercept)
    Path("a.nii").write_bytes(data)
    return "a.nii"


@pytest.mark.parametrize(
    ("stored", "slope", "intercept"),
    [([0, 4, 5], 0.25, 0), ([0, 1, 2], 1, 0.3), ([0, 1, 2], 1.2, 0)],
    ids=["one step off", "shifted", "long steps"],
)
def test_a_scaled_value_that_rounding_to_the_stored_type_cannot_explain_is_refused(stored, slope, intercept):
    with pytest.raises(rl.LabelFractionError):
        rl.read_labels(scaled_nifti(stored, slope, intercept))


@pytest.mark.parametrize("slope", [0, np.nan, np.inf])
def test_a_slope_of_0_or_of_no_finite_number_means_no_scaling(slope):
    assert read(scaled_nifti([0, 1, 2], slope, intercept=7)) == [[[0, 1, 2]]]


def test_a_pair_in_capitals_is_read_and_written_in_capitals():
    nibabel.save(nibabel.Nifti1Pair(VOLUME, np.eye(4)), "A.HDR")

    rl.write_labels("new/A.HDR", rl.read_labels("A.HDR"))

    assert sorted(path.name for path in Path("new").iterdir()) == ["A.HDR", "A.IMG"]
    assert np.asarray(nibabel.load("new/A.HDR").dataobj).tolist() == VOLUME.tolist()


def test_a_pair_is_one_label_and_no_other_of_its_name_is_part_of_it():
    Path("src").mkdir()
    nibabel.save(nibabel.Nifti1Pair(VOLUME, np.eye(4)), "src/a.hdr")
    nibabel.save(nibabel.Nifti1Image(VOLUME, np.eye(4)), "src/a.nii")

    report = rl.convert("src", "new", mapping=SWAP, workers=1)

    assert report.summary[0].startswith("Wrote 2 files to new.")
    assert sorted(path.name for path in Path("new").iterdir()) == ["a.hdr", "a.img", "a.nii"]


def test_an_axis_that_is_too_long_for_nifti_1_is_written_as_nifti_2():
    rl.write_labels("a.nii", np.ones((2, 2**15, 1), np.uint8))

    assert nibabel.load("a.nii").header["dim"][:4].tolist() == [3, 2, 32768, 1]


def test_a_nhdr_is_written_with_its_pixels_beside_it():
    rl.write_labels("new/a.nhdr", VOLUME)

    assert sorted(path.name for path in Path("new").iterdir()) == ["a.nhdr", "a.raw.gz"]
    assert nrrd.read("new/a.nhdr")[0].tolist() == VOLUME.tolist()


def mgh_with(footer):
    Path("a.mgh").write_bytes(nibabel.MGHImage(VOLUME, np.eye(4)).to_bytes() + footer)
    return "a.mgh"


@pytest.mark.parametrize(
    "footer",
    [
        struct.pack(">iI", 30, 3) + b"xfm",
        struct.pack(">iq", 1, 3) + b"old",
        struct.pack(">iq", 3, 2) + b"ls" + bytes(8),
    ],
    ids=["length of 32 bits", "old colour table", "padding"],
)
def test_an_mgh_with_older_tags_is_read_and_keeps_them(footer):
    rl.write_labels("new.mgh", rl.read_labels(mgh_with(footer)))

    assert np.asarray(nibabel.load("new.mgh").dataobj).tolist() == VOLUME.tolist()
    assert Path("new.mgh").read_bytes().endswith(footer.rstrip(b"\0"))


@pytest.mark.parametrize("rest", [bytes(600), struct.pack(">i", 1) + bytes([1] * 60)], ids=["background", "labels"])
def test_an_mgh_with_more_voxels_than_it_declares_is_refused(rest):
    with pytest.raises(rl.LabelFileError, match="something that is no tag"):
        rl.read_labels(mgh_with(rest))


@pytest.mark.parametrize(("dtype", "stored"), [("int32", ">i4"), ("int16", ">i2"), ("uint16", "u1")])
def test_an_mgh_has_the_dtype_of_the_labels_if_the_format_has_that(dtype, stored):
    rl.write_labels("a.mgh", VOLUME.astype(dtype))

    assert nibabel.load("a.mgh").get_data_dtype() == stored


@pytest.mark.parametrize("labels", [PLANE, VOLUME.astype(np.int64) << 40], ids=["plane", "64 bits"])
def test_an_mgh_refuses_what_it_cannot_hold(labels):
    with pytest.raises(rl.LabelFileError, match="MGZ holds a volume of integers"):
        rl.write_labels("a.mgh", labels)


@pytest.mark.parametrize(("name", "channels"), [("a.gif", 3), ("a.bmp", 4), ("a.nrrd", 3)])
def test_colours_are_refused_by_a_format_that_would_not_give_them_back(name, channels):
    made("colors.png", picture(np.stack([PLANE] * channels, axis=-1)))

    with pytest.raises(rl.LabelFileError, match=r"cannot keep \d channels exactly|not colours"):
        rl.write_labels(name, rl.read_labels("colors.png"))


@pytest.mark.parametrize("shape", [(1, 2, 5), (2, 5, 1)])
def test_a_volume_of_one_slice_is_written_as_a_picture(shape):
    rl.write_labels("a.png", PLANE.reshape(shape))

    assert np.array(Image.open("a.png")).tolist() == [[0, 1, 1, 2, 2], [0, 0, 1, 2, 0]]


def test_a_row_of_colours_is_not_taken_for_a_volume_of_one_slice():
    rl.write_labels("new.png", rl.read_labels(made("a.png", picture(COLORS[:1, :2]))))

    assert np.array(Image.open("new.png")).tolist() == [[[0, 10, 20], [1, 11, 21]]]


@pytest.mark.parametrize("extension", [".png", ".bmp"])
@pytest.mark.parametrize(("mapping", "mode", "row"), [({0: 1, 1: 0}, "1", [1, 0]), ({1: 2}, "L", [0, 2])])
def test_a_picture_of_one_bit_stays_so_only_while_its_labels_fit(extension, mapping, mode, row):
    made(f"a{extension}", picture(np.array([[False, True]])))

    image = Image.open(converted(f"a{extension}", f"new/a{extension}", mapping))

    assert image.mode == mode
    assert np.array(image).tolist() == [row]


@pytest.mark.parametrize("extension", [".png", ".bmp"])
def test_a_picture_of_bytes_stays_so_when_its_labels_would_fit_one_bit(extension):
    made(f"a{extension}", picture(np.uint8([[0, 255]])))

    assert Image.open(converted(f"a{extension}", f"new/a{extension}", {255: 1})).mode == "L"


def test_a_bmp_with_a_palette_of_two_colours_is_written_so_that_pillow_reads_its_indices():
    made("a.png", picture(np.uint8([[0, 1, 1, 0]]), palette=[0, 0, 0, 255, 255, 255]))

    rl.write_labels("new.bmp", rl.read_labels("a.png"))

    assert np.array(Image.open("new.bmp")).tolist() == [[0, 1, 1, 0]]


def test_the_bands_of_a_lerc_geotiff_are_its_channels():
    assert read(made("a.tif", raster(COLORS, compress="lerc"))) == COLORS.tolist()


def test_grey_with_alpha_is_read_as_that_grey_in_each_colour():
    made("a.png", picture(np.uint8([[[0, 255], [90, 255]]])))

    table = rl.Convention.from_colors({"background": (0, 0, 0), "liver": (90, 90, 90)})

    assert rl.convert("a.png", "new/a.png", from_=table, to="train", workers=1).ok

    assert np.array(Image.open("new/a.png")).tolist() == [[0, 1]]


def test_no_data_is_where_the_value_or_the_mask_band_says():
    made(
        "a.tif",
        raster(np.uint8([[0, 9, 1, 2]]), nodata=9, then=lambda file: file.write_mask(np.array([[1, 1, 0, 1]], bool))),
    )

    assert rl.read_labels("a.tif").filled(-1).tolist() == [[0, -1, -1, 2]]


def test_no_data_in_floats_is_where_the_value_or_nan_is():
    made("a.tif", raster(np.float32([[0, -9999.9, np.nan, 2]]), nodata=-9999.9))

    assert rl.read_labels("a.tif").filled(255).tolist() == [[0, 255, 255, 2]]


def test_a_no_data_value_that_the_dtype_cannot_hold_marks_no_pixel():
    tifffile.imwrite("a.tif", np.uint8([[0, 241, 255]]), extratags=[(42113, "s", 0, "-9999")])  # -9999 wraps to 241.

    assert rl.read_labels("a.tif").filled(7).tolist() == [[0, 241, 255]]


def test_a_no_data_value_marks_a_colour_whatever_its_fourth_channel_holds():
    pixels = np.uint8([[[9, 9, 9, 255], [9, 9, 1, 255]]])
    tifffile.imwrite("a.tif", pixels, photometric="rgb", extratags=[(42113, "s", 0, "9")])

    assert rl.read_labels("a.tif").filled(7).tolist() == [[[7, 7, 7, 255], [9, 9, 1, 255]]]


def test_filling_a_picture_with_a_palette_gives_its_indices():
    made("a.png", picture(np.uint8([[0, 1]]), palette=[0, 0, 0, 128, 0, 0]))

    assert rl.read_labels("a.png").filled(255).tolist() == [[0, 1]]


@pytest.fixture(scope="module")
def large():
    """A volume of several pieces, no two of whose slices are alike."""
    return np.random.default_rng(0).integers(0, 3, (5, 10, 7), np.uint8).repeat(60, axis=1).repeat(60, axis=2)


def write_with_itk(labels):
    return lambda path: sitk.WriteImage(sitk.GetImageFromArray(labels), path)


@pytest.mark.parametrize(("source", "target"), [("a.nii", "a.mha"), ("a.mha", "a.nrrd"), ("a.tif", "a.nii")])
def test_a_volume_of_several_pieces_keeps_each_in_its_place_when_its_axes_are_reversed(large, source, target):
    made(source, write_with_itk(large))

    image = sitk.ReadImage(converted(source, f"new/{target}"))

    assert np.array_equal(sitk.GetArrayFromImage(image), np.uint8([0, 2, 1])[large])


def test_a_stack_of_several_pieces_keeps_each_in_its_place_in_an_array(large):
    labels = np.hstack(list(large))  # one page, which is decoded at once and then cut up
    tifffile.imwrite("a.tif", labels, compression="zlib")

    assert np.array_equal(np.load(converted("a.tif", "new/a.npy")), np.uint8([0, 2, 1])[labels])


def test_a_large_picture_in_fortran_order_keeps_the_channels_of_each_pixel_together(large):
    colors = np.asfortranarray(np.uint8([[0, 0, 0], [9, 0, 0], [0, 0, 9]])[np.hstack(list(large))])
    np.save("a.npy", colors)
    table = rl.Convention.from_colors({"background": (0, 0, 0), "liver": (9, 0, 0), "spleen": (0, 0, 9)})

    assert rl.convert("a.npy", "new/a.npy", from_=table, to="train", workers=1).ok

    assert np.array_equal(np.load("new/a.npy"), np.hstack(list(large)))


def test_a_brush_stroke_counts_from_half_of_full_strength():
    made("case/task-1-annotation-1-by-1-tag-liver-0.png", picture(np.uint8([[0, 127, 128]])))
    made("case/task-1-annotation-1-by-1-tag-spleen-0.png", picture(np.uint8([[255, 127, 0]])))

    assert read("case", by_name=ORGANS) == [[2, 0, 1]]


@pytest.mark.parametrize("values", [[0, 0.5], [0, 1.5], [-1, -1]])
def test_the_file_of_a_class_holds_no_fraction_and_nothing_below_0(values):
    np.save("liver.npy", np.float32([values]))

    with pytest.raises(rl.LabelError, match="not just 0 and one label"):
        rl.read_labels("liver.npy", by_name=ORGANS)


def test_the_file_of_a_class_gives_its_indices_if_its_palette_is_bright_on_dark():
    made("liver.png", picture(np.uint8([[0, 1]]), palette=[9, 9, 9, 200, 0, 0]))

    assert read("liver.png", by_name=ORGANS) == [[0, 1]]


def test_the_file_of_a_class_is_refused_if_its_palette_is_dark_on_bright():
    made("liver.png", picture(np.uint8([[0, 1]]), palette=[255, 255, 255, 0, 0, 0]))

    with pytest.raises(rl.LabelFileError, match="index 0 is the brighter colour"):
        rl.read_labels("liver.png", by_name=ORGANS)


def test_two_masks_of_one_class_are_not_merged():
    paths = [made(name, picture(np.uint8([[0, 255]]))) for name in ("liver.png", "Liver.bmp")]

    with pytest.raises(rl.LabelFileError, match="two files of 'liver'"):
        rl.read_labels(paths, by_name=ORGANS)


def segmentation(name, labels, *segments, **header):
    """Write a file as 3D Slicer does. Each segment is its name, its value and its layer."""
    for number, (segment, value, layer) in enumerate(segments):
        header[f"Segment{number}_Name"] = segment
        header[f"Segment{number}_LabelValue"] = str(value)
        header[f"Segment{number}_Layer"] = str(layer)
    nrrd.write(name, np.uint8(labels), header)
    return name


def test_a_segment_that_was_never_named_is_the_class_that_its_file_is_named_after():
    assert read(segmentation("spleen.seg.nrrd", [[[0, 1]]], ("Segment_1", 1, 0)), by_name=ORGANS) == [[[0, 2]]]


def test_a_segment_with_a_name_that_is_no_class_is_not_taken_for_the_class_of_its_file():
    with pytest.raises(rl.UnknownLabelError, match="no class 'vessel'"):
        rl.read_labels(segmentation("liver.seg.nrrd", [[[0, 1]]], ("vessel", 1, 0)), by_name=ORGANS)


@pytest.mark.parametrize(("value", "name"), [(0, "vessel"), (1, "vessel"), (5, "none")])
def test_a_name_that_is_no_class_is_refused_whichever_value_has_it(value, name):
    segmentation("a.seg.nrrd", [[[0, 2]]], (name, value, 0), ("spleen", 2, 0))

    with pytest.raises(rl.UnknownLabelError, match=f"no class '{name}'"):
        rl.read_labels("a.seg.nrrd", by_name=ORGANS)


def test_a_name_for_0_that_means_nothing_needs_no_class():
    segmentation("a.seg.nrrd", [[[0, 1]]], ("Clear Label", 0, 0), ("spleen", 1, 0))

    assert read("a.seg.nrrd", by_name=ORGANS) == [[[0, 2]]]


LAYERED = {"kinds": ["list", "domain", "domain", "domain"]}


def test_a_single_layer_on_an_axis_of_its_own_is_a_volume():
    segmentation("a.seg.nrrd", [[[[0, 1]], [[1, 1]]]], ("spleen", 1, 0), **LAYERED)

    assert read("a.seg.nrrd", by_name=ORGANS) == [[[0, 2]], [[2, 2]]]


def test_each_layer_gives_its_own_names_to_its_values():
    layers = [[[[1, 0, 0]]], [[[0, 0, 0]]], [[[0, 0, 1]]]]
    segmentation("a.seg.nrrd", layers, ("liver", 1, 0), ("spleen", 1, 2), **LAYERED)

    assert read("a.seg.nrrd", by_name=ORGANS) == [[[1, 0, 2]]]


def test_a_value_without_a_name_is_counted_in_its_own_layer():
    layers = [[[[1, 3, 3]]], [[[0, 1, 3]]]]
    segmentation("a.seg.nrrd", layers, ("liver", 1, 0), ("liver", 3, 0), ("spleen", 1, 1), **LAYERED)

    with pytest.raises(rl.UnknownLabelError, match=r"label 3 of layer 1 has no name \(1 (pixel|voxel)\)"):
        rl.read_labels("a.seg.nrrd", by_name=ORGANS)


@pytest.mark.parametrize("extension", [".nii", ".nrrd"])
def test_a_channel_for_each_class_is_the_fourth_axis_of_a_volume(extension):
    Path("case").mkdir()
    nrrd.write("case/liver.nrrd", np.uint8([[[0, 1]], [[1, 1]]]))
    nrrd.write("case/spleen.nrrd", np.uint8([[[0, 0]], [[0, 1]]]))

    rl.write_labels(f"a{extension}", rl.read_labels("case", by_name=ORGANS, overlap="channels"))

    if extension == ".nii":
        written = np.asarray(nibabel.load("a.nii").dataobj)
    else:
        written, _ = nrrd.read("a.nrrd")
    assert written.tolist() == [[[[1, 0, 0], [0, 1, 0]]], [[[0, 1, 0], [0, 1, 1]]]]


@pytest.mark.parametrize("rest", [bytes([1]), bytes(2)], ids=["a label", "a row of background"])
def test_a_file_with_more_pixels_than_it_declares_is_refused(rest):
    with pytest.raises(rl.LabelFileError, match="more than the pixels that its header declares"):
        rl.read_labels(metaimage("ElementType = MET_UCHAR", bytes([0, 1, 2, 1]) + rest))


def test_a_large_file_that_lacks_only_its_last_byte_is_refused(large):
    np.save("a.npy", large)
    Path("a.npy").write_bytes(Path("a.npy").read_bytes()[:-1])

    with pytest.raises(rl.LabelFileError, match="fewer pixels than its header declares"):
        rl.read_labels("a.npy")


def ome_tiff(body, attributes="", planes=1):
    """Write the first page of an OME-TIFF, whose one image has ``body`` in the description of its pixels."""
    description = (
        f'<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" {attributes}><Image ID="Image:0">'
        f'<Pixels ID="Pixels:0" DimensionOrder="XYZCT" Type="uint8" SizeX="5" SizeY="2" SizeZ="{planes}" SizeC="1" '
        f'SizeT="1">{body}</Pixels></Image></OME>\n'
    )
    tifffile.imwrite("a.ome.tif", PLANE, description=description, metadata=None, ome=False)
    return "a.ome.tif"


def plane_in(name, z=0):
    file = f'<UUID FileName="{name}.ome.tif">urn:uuid:{name}</UUID>'
    return f'<TiffData FirstZ="{z}" IFD="0" PlaneCount="1">{file}</TiffData>'


@pytest.mark.parametrize("attributes", ['UUID="urn:uuid:a"', ""])
def test_an_ome_tiff_whose_planes_name_only_itself_is_read(attributes):
    assert read(ome_tiff(plane_in("a"), attributes)) == PLANE.tolist()


@pytest.mark.parametrize(
    ("body", "attributes", "planes"),
    [
        (plane_in("a") + plane_in("b", z=1), "", 2),
        (plane_in("b"), 'UUID="urn:uuid:a"', 1),
        ('<TiffData><UUID FileName="a.ome.tif"/></TiffData><TiffData><UUID FileName="b.ome.tif"/></TiffData>', "", 2),
    ],
    ids=["two files", "another file", "by name alone"],
)
def test_one_file_of_an_ome_set_is_refused(body, attributes, planes):
    with pytest.raises(rl.LabelFileError, match="one file of an OME set"):
        rl.read_labels(ome_tiff(body, attributes, planes))


def test_an_ome_tiff_whose_description_is_in_another_file_is_refused():
    description = '<OME xmlns="urn:ome"><BinaryOnly MetadataFile="all.companion.ome" UUID="urn:uuid:b"/></OME>'
    tifffile.imwrite("a.ome.tif", PLANE, description=description, metadata=None, ome=False)

    with pytest.raises(rl.LabelFileError, match="one file of an OME set"):
        rl.read_labels("a.ome.tif")


def test_an_ome_tiff_with_fewer_pages_than_it_declares_is_refused():
    with pytest.raises(rl.LabelFileError, match="declares 3 pages, and holds 1"):
        rl.read_labels(ome_tiff('<TiffData IFD="0" PlaneCount="1"/>', planes=3))


@pytest.mark.parametrize(
    ("pages", "mask_shapes"), [(2, [(2, 5)]), (1, [(2, 5), (2, 5)]), (1, [(2, 8)])], ids=["stack", "two", "size"]
)
def test_a_tiff_whose_mask_does_not_fit_its_one_page_is_refused(pages, mask_shapes):
    with tifffile.TiffWriter("a.tif") as file:
        for _ in range(pages):
            file.write(PLANE, metadata=None)
        for shape in mask_shapes:
            file.write(np.ones(shape, bool), photometric="mask", subfiletype=tifffile.FILETYPE.MASK, metadata=None)

    with pytest.raises(rl.LabelFileError, match="it has a mask that is not the size"):
        rl.read_labels("a.tif")


def palette_page(color):
    return {"photometric": "palette", "colormap": np.full((3, 256), color, np.uint16)}


TURNED_PAGE = {"extratags": [(ORIENTATION_TAG, "H", 1, 3)]}


@pytest.mark.parametrize(
    ("first", "second"),
    [({}, {"photometric": "miniswhite"}), ({}, TURNED_PAGE), (palette_page(0), palette_page(999))],
    ids=["white is 0", "orientation", "palette"],
)
def test_pages_whose_pixels_mean_different_things_are_not_stacked(first, second):
    with tifffile.TiffWriter("a.tif") as file:
        file.write(PLANE, metadata=None, **first)
        file.write(PLANE, metadata=None, **second)

    with pytest.raises(rl.LabelFileError, match="its pages differ"):
        rl.read_labels("a.tif")


@pytest.mark.parametrize("options", [TURNED_PAGE, palette_page(0)], ids=["orientation", "palette"])
def test_pages_of_two_shapes_are_not_stacked_though_they_are_otherwise_alike(options):
    with tifffile.TiffWriter("a.tif") as file:
        file.write(PLANE, metadata=None, **options)
        file.write(PLANE.T, metadata=None, **options)

    with pytest.raises(rl.LabelFileError, match="its pages differ"):
        rl.read_labels("a.tif")


def test_a_tiff_with_a_second_image_below_its_page_is_refused():
    with tifffile.TiffWriter("a.tif") as file:
        file.write(PLANE, subifds=1, metadata=None)
        file.write(PLANE[::-1], metadata=None)

    with pytest.raises(rl.LabelFileError, match="further images below its pages"):
        rl.read_labels("a.tif")


def test_a_stack_with_a_preview_after_it_is_read_without_that():
    with tifffile.TiffWriter("a.tif") as file:
        file.write(VOLUME)
        file.write(PLANE, subfiletype=tifffile.FILETYPE.REDUCEDIMAGE)

    assert read("a.tif") == VOLUME.tolist()


def with_tags(name, **values):
    """Change the tags of a TIFF's first page in place."""
    with tifffile.TiffFile(name, mode="r+") as file:
        for tag, value in values.items():
            file.pages[0].tags[tag].overwrite(value)
    return name


@pytest.mark.parametrize(
    ("offsets", "sizes", "problem"),
    [
        ((8, 10), (5, 5), "overlap"),
        ((8, 0), (5, 5), "lie outside it"),
        ((8, 20), (5, 0), "lie outside it"),
        ((8, 20), (5, 9000), "lie outside it"),
    ],
    ids=["overlap", "no offset", "no size", "past the end"],
)
def test_a_tiff_whose_strips_are_not_where_it_says_is_refused(offsets, sizes, problem):
    tifffile.imwrite("a.tif", PLANE, rowsperstrip=1)

    with pytest.raises(rl.LabelFileError, match=problem):
        rl.read_labels(with_tags("a.tif", StripOffsets=offsets, StripByteCounts=sizes))


def test_a_tiff_that_declares_fewer_rows_than_its_strips_hold_is_refused():
    tifffile.imwrite("a.tif", np.vstack([PLANE, PLANE]), rowsperstrip=1, compression="zlib", metadata=None)

    with pytest.raises(rl.LabelFileError, match="damaged"):
        rl.read_labels(with_tags("a.tif", ImageLength=3))


def test_an_uncompressed_tiff_that_declares_too_small_a_width_is_refused():
    tifffile.imwrite("a.tif", PLANE, metadata=None)

    with pytest.raises(rl.LabelFileError, match="not the size that its header declares"):
        rl.read_labels(with_tags("a.tif", ImageWidth=3))


def test_a_tiff_whose_pages_do_not_fit_the_shape_in_its_description_is_refused():
    tifffile.imwrite("a.tif", VOLUME, compression="zlib")

    with pytest.raises(rl.LabelFileError, match="damaged"):
        rl.read_labels(with_tags("a.tif", ImageDescription='{"shape": [2, 3, 7]}'))


def test_a_tiff_of_two_slices_in_one_page_is_a_volume():
    tifffile.imwrite("a.tif", VOLUME, volumetric=True, tile=(2, 16, 16), metadata=None, photometric="minisblack")

    assert read("a.tif") == VOLUME.tolist()


@pytest.mark.parametrize("compress", ["lzw", "deflate"])
@pytest.mark.parametrize(("nodata", "background"), [(None, 0), (9, 9)])
def test_the_tiles_that_a_geotiff_leaves_out_are_its_no_data_or_else_0(compress, nodata, background):
    labels = np.full((16, 32), background, np.uint8)
    labels[0, 0] = 2
    tiles = {"tiled": True, "blockxsize": 16, "blockysize": 16, "sparse_ok": True}

    assert read(made("a.tif", raster(labels, nodata=nodata, compress=compress, **tiles))) == labels.tolist()


@pytest.mark.parametrize(
    ("labels", "options"),
    [(COLORS[..., :2], {}), (COLORS, {"interleave": "band"}), (PLANE, {"nbits": 2})],
    ids=["two bands", "bands apart", "two bits"],
)
def test_a_geotiff_in_lzw_gives_its_stored_samples(labels, options):
    assert read(made("a.tif", raster(labels, compress="lzw", **options))) == labels.tolist()


def test_two_bands_stay_two_beside_a_mask_band():
    made("a.tif", raster(COLORS[..., :2], then=lambda file: file.write_mask(PLANE > 0)))

    assert read("a.tif") == COLORS[..., :2].tolist()


def test_a_geotiff_that_is_taller_than_a_tile_is_written_whole_from_strips_that_end_within_one():
    labels = np.random.default_rng(0).integers(0, 3, (300, 3), np.uint8).repeat(1000, axis=1)
    made("a.tif", raster(labels, compress="deflate"))

    assert np.array_equal(tifffile.imread(converted("a.tif", "new/a.tif")), np.uint8([0, 2, 1])[labels])


@pytest.mark.parametrize(("labels", "name"), [([[0, 1]], "a.nii"), ([[[0, 1]]], "a.mgz")], ids=["plane", "MGZ"])
def test_a_channel_for_each_class_is_refused_where_it_would_pass_for_an_axis_of_space(labels, name):
    np.save("liver.npy", np.uint8(labels))

    with pytest.raises(rl.LabelFileError, match="cannot hold a channel for each class"):
        rl.write_labels(name, rl.read_labels("liver.npy", by_name=ORGANS, overlap="channels"))


def test_uncompressed_channels_that_lie_one_after_another_are_put_together():
    tifffile.imwrite("a.tif", np.moveaxis(COLORS, -1, 0), photometric="rgb", planarconfig="separate")

    assert read("a.tif") == COLORS.tolist()


def test_compressed_channels_that_lie_one_after_another_are_put_together_past_the_first_band_of_rows():
    colors = np.arange(3 * 1500, dtype=np.uint16).reshape(3, 1500, 1).repeat(2000, axis=2)  # 18 MB
    options = {"compression": "zlib", "compressionargs": {"level": 1}, "rowsperstrip": 100}
    tifffile.imwrite("a.tif", colors, photometric="rgb", planarconfig="separate", **options)

    assert np.array_equal(rl.read_labels("a.tif"), np.moveaxis(colors, 0, -1))


@pytest.mark.parametrize("channels", [1, 3])
def test_the_alpha_of_a_geotiff_marks_no_data_where_it_is_0(channels):
    pixels = np.uint8([[[5] * channels + [alpha] for alpha in (0, 1, 255)] + [[0] * channels + [255]]])
    made("a.tif", raster(pixels, alpha="yes"))

    filled = rl.read_labels("a.tif").filled(9)

    assert np.atleast_3d(filled)[0, :, 0].tolist() == [9, 5, 5, 0]


@pytest.mark.parametrize("mask", [PLANE.T, np.stack([PLANE, PLANE])], ids=["turned", "two pages"])
def test_a_mask_band_of_another_shape_beside_a_picture_is_refused(mask):
    tifffile.imwrite("a.png.msk", mask, photometric="minisblack")

    with pytest.raises(rl.LabelFileError, match="has another size"):
        rl.read_labels(made("a.png", picture(PLANE)))


@pytest.mark.parametrize("description", [None, "drawn twice"])
@pytest.mark.parametrize("stack", [(1,), (2,), (2, 3)])
def test_a_tiff_keeps_the_axes_of_a_stack_with_or_without_a_description(stack, description):
    labels = np.broadcast_to(PLANE, (*stack, 2, 5))
    tifffile.imwrite("a.tif", labels, description=description, photometric="minisblack")
    original = rl.read_labels("a.tif")

    rl.write_labels("new.tif", original)

    assert tifffile.imread("new.tif").shape == (*stack, 2, 5)


@pytest.mark.parametrize("labels", [np.zeros((0, 5), np.uint8), np.uint8(1)], ids=["empty", "scalar"])
def test_labels_without_pixels_or_without_axes_are_not_written(labels):
    with pytest.raises(rl.LabelFileError, match="the labels have shape"):
        rl.write_labels("a.npy", labels)


def test_each_page_of_a_stack_in_lzw_is_read():
    tifffile.imwrite("a.tif", VOLUME * np.uint8([[[1]], [[2]]]), compression="lzw", photometric="minisblack")

    assert np.asarray(rl.read_labels("a.tif"))[:, 0].tolist() == [[0, 1, 2, 0, 1], [0, 2, 4, 0, 2]]


def test_a_tile_that_a_mask_band_leaves_out_is_no_data():
    tifffile.imwrite(
        "a.png.msk", iter([np.full((16, 16), 255, np.uint8), None]), shape=(16, 32), dtype="u1", tile=(16, 16)
    )

    filled = rl.read_labels(made("a.png", picture(np.ones((16, 32), np.uint8)))).filled(9)

    assert filled[0].tolist() == [1] * 16 + [9] * 16


def test_a_large_plane_keeps_each_piece_in_its_place_as_a_picture(large):
    plane = np.hstack(list(large))
    made("a.nrrd", write_with_itk(plane))

    assert np.array_equal(Image.open(converted("a.nrrd", "new/a.png")), np.uint8([0, 2, 1])[plane])


def test_a_large_array_in_fortran_order_is_written_row_by_row_as_a_tiff(large):
    np.save("a.npy", np.asfortranarray(large))

    assert np.array_equal(tifffile.imread(converted("a.npy", "new/a.tif")), np.uint8([0, 2, 1])[large])


def test_each_layer_of_a_large_segmentation_keeps_its_own_names(large):
    volume = large.T
    segmentation("a.seg.nrrd", [volume == 1, volume == 2], ("liver", 1, 0), ("spleen", 1, 1), encoding="raw", **LAYERED)

    assert np.array_equal(rl.read_labels("a.seg.nrrd", by_name=ORGANS), volume)


def test_an_overlap_is_settled_rightly_among_as_many_classes_as_a_byte_holds():
    table = rl.Convention.from_names(["background", "liver", "spleen", *(f"organ {n}" for n in range(251))])
    paths = [made("liver.png", picture(np.uint8([[0, 1, 1]]))), made("spleen.png", picture(np.uint8([[0, 0, 1]])))]

    assert read(paths, by_name=table, overlap="last") == [[0, 1, 2]]


def test_a_class_may_be_a_pair_of_files():
    Path("case").mkdir()
    nibabel.save(nibabel.Nifti1Pair(np.uint8([[[0, 1]]]), np.eye(4)), "case/spleen.hdr")

    assert read("case", by_name=ORGANS) == [[[0, 2]]]


def test_each_folder_is_a_case_whose_image_is_no_class():
    for case, liver in ("a", [1, 0, 0]), ("b", [0, 1, 0]):
        made(f"src/{case}/liver.png", picture(np.uint8([liver])))
        made(f"src/{case}/spleen.png", picture(np.uint8([[0, 0, 1]])))
        made(f"src/{case}/image.png", picture(np.uint8([[7, 8, 9]])))

    rl.convert("src", "new", from_="names", to=ORGANS, workers=1)

    assert [np.array(Image.open(f"new/{case}.png")).tolist() for case in "ab"] == [[[1, 0, 2]], [[0, 1, 2]]]


def bmp(depth, greys, row, width, height=1):
    """Write a BMP with a palette of these greys, and the padded bytes of its rows."""
    palette = b"".join(bytes([grey, grey, grey, 0]) for grey in greys)
    offset = 54 + len(palette)
    header = struct.pack("<2sI4xI", b"BM", offset + len(row), offset)
    header += struct.pack("<IiiHH16xI4x", 40, width, height, 1, depth, len(greys))
    Path("a.bmp").write_bytes(header + palette + row)
    return "a.bmp"


@pytest.mark.parametrize(
    ("depth", "greys", "row", "labels"),
    [(4, range(16), b"\x01\x2f\0\0", [0, 1, 2, 15]), (8, [0, 255], b"\0\1\1\0", [0, 1, 1, 0])],
    ids=["greys in 4 bits", "black and white in 8"],
)
def test_a_bmp_is_read_at_its_own_depth_whatever_its_palette_suggests(depth, greys, row, labels):
    assert read(bmp(depth, greys, row, width=4)) == [labels]


def test_a_bmp_with_one_row_more_than_it_declares_is_refused():
    with pytest.raises(rl.LabelFileError, match="more than the pixels that its header declares"):
        rl.read_labels(bmp(8, range(256), bytes([0, 1, 2, 1] * 3), width=4, height=2))


def test_a_png_of_16_bits_stays_so_when_its_labels_would_fit_a_byte():
    made("a.png", picture(PLANE.astype(np.uint16)))

    assert np.array(Image.open(converted("a.png", "new/a.png"))).dtype == np.uint16


def test_integers_of_32_bits_are_written_as_they_are():
    rl.write_labels("a.npy", PLANE.astype(np.int32))

    assert np.load("a.npy").dtype == np.int32


def test_two_uncompressed_channels_that_lie_one_after_another_are_put_together():
    assert read(made("a.tif", raster(COLORS[..., :2], interleave="band"))) == COLORS[..., :2].tolist()


def test_a_tiff_in_ycbcr_without_jpeg_is_not_read_as_rgb():
    tifffile.imwrite("a.tif", COLORS, photometric="ycbcr", subsampling=(1, 1))

    with pytest.raises(rl.LabelFileError, match="in which no label is stored"):
        rl.read_labels("a.tif")


def test_a_tiff_that_does_not_say_which_value_is_white_is_read_as_stored():
    tifffile.imwrite("a.tif", PLANE, byteorder="<")
    photometric = struct.pack("<HHI", 262, 3, 1)  # the code, the type and the length of that tag
    Path("a.tif").write_bytes(Path("a.tif").read_bytes().replace(photometric, struct.pack("<HHI", 263, 3, 1)))

    assert read("a.tif") == PLANE.tolist()
