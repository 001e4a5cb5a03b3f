"""What a rewrite carries over, brings up to date, names as dropped, or fails for."""

import os
import struct
import sys
from pathlib import Path

import h5py
import monai.transforms as mt
import nibabel
import nrrd
import numpy as np
import pytest
import rasterio
import SimpleITK as sitk
import tifffile
import torchio as tio
from label_files import (
    AFFINE,
    MASK,
    ORIENTATION_TAG,
    PALETTE,
    STACK,
    TRANSFORM,
    VARIANTS,
    WORLD,
    by_gdal,
    by_itk,
    exif,
    picture,
    raster,
)
from PIL import Image

import remaplabels as rl
from remaplabels.cli.main import main
from remaplabels.formats.raw import RawPixels

pytestmark = [
    pytest.mark.filterwarnings("error:.*written without(?! its (descrip|field 'Note'))"),
    pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning"),
]
SWAP = {1: 2, 2: 1}
NO_CHANGE = {9: 8}


@pytest.fixture(autouse=True)
def folder_of_sources(in_a_folder):
    os.mkdir("src")


def make(name):
    VARIANTS[name].write(Path("src", name))
    return Path("src", name)


def findings(source="src", target="dst", mapping=SWAP):
    """Convert, and give the kind and the detail of each finding."""
    report = rl.convert(source, target, mapping=mapping, workers=1)
    return [(finding.kind, finding.detail) for finding in report.findings]


def files_in(folder):
    return sorted(os.listdir(folder))


def by_another_reader(volume):
    if volume.suffix == ".mgz":
        return VARIANTS["bytes.mgz"].read(volume)
    return by_itk(volume)


@pytest.mark.parametrize("target", ["a.nii.gz", "a.hdr", "a.nrrd", "a.nhdr", "a.mha", "a.mgz"])
@pytest.mark.parametrize("source", ["itk.nii.gz", "microns.nii", "itk.nrrd", "spacings.nrrd", "compressed.mha"])
def test_a_volume_keeps_its_grid_in_another_format(source, target):
    before = by_itk(make(source))
    assert rl.convert(f"src/{source}", f"converted/{target}", mapping=NO_CHANGE).ok
    rl.write_labels(f"written/{target}", np.ones_like(before.labels), like=f"src/{source}")
    for folder in "converted", "written":
        after = by_another_reader(Path(folder, target))
        assert after.facts.get("size", after.labels.shape) == before.facts["size"]
        np.testing.assert_allclose(after.facts["affine"], before.facts["affine"], atol=1e-4)
    converted = rl.read_labels(f"converted/{target}")
    if target.endswith(".mha"):
        np.testing.assert_array_equal(converted, STACK)
    else:
        np.testing.assert_array_equal(converted, STACK.T)


@pytest.mark.parametrize(("source", "target"), [("geo.tif", "a.png"), ("world.png", "a.tif"), ("aux_xml.png", "a.tif")])
def test_a_map_keeps_its_place_in_another_format(source, target):
    before = by_gdal(make(source))
    assert findings(f"src/{source}", f"dst/{target}") == []
    after = by_gdal(Path("dst", target))
    assert after.facts["transform"] == TRANSFORM
    assert after.facts["crs"] == before.facts["crs"]


@pytest.mark.parametrize(
    ("source", "target", "lost"),
    [
        ("plain.nii", "a.npy", "position and spacing"),
        ("plain.nii", "a.tif", "position and spacing"),
        ("geo.tif", "a.nii", "coordinate system"),
        ("geo_points.tif", "a.png", "control points"),
        ("imagej.tif", "a.nrrd", "voxel size"),
        ("spaced.png", "a.bmp", "pixel spacing"),
        ("text.png", "a.bmp", "orientation"),
        ("world.png", "a.npy", ".pgw"),
        ("plain.h5", "a.npy", "'spacing'"),
    ],
)
def test_a_file_fails_rather_than_lose_its_place(source, target, lost):
    ((kind, detail),) = findings(make(source), f"dst/{target}")
    assert kind == "failed"
    assert lost in detail
    assert files_in("dst") == []


def test_write_labels_says_when_the_format_has_no_place_for_the_geometry():
    with pytest.warns(UserWarning, match=r"a\.npy was written without its position and spacing"):
        rl.write_labels("a.npy", STACK.T, like=make("plain.nii"))


def test_a_scale_on_the_values_fails_a_remap():
    raster(then=lambda file: setattr(file, "scales", [0.5]))("src/a.tif")
    _, detail = findings()[0]
    assert "the scale of its values" in detail
    assert files_in("dst") == []
    assert findings(mapping=NO_CHANGE) == []


def test_what_a_remap_makes_false_is_named():
    raster(then=lambda file: file.update_tags(1, STATISTICS_MEAN="1.7", OWNER="survey"))("src/a.tif")
    Path("src/a.qml").write_text("<style/>")
    Path("src/a.tif.vat.dbf").write_text("table")
    ((kind, detail),) = findings()
    assert kind == "dropped"
    for dropped in "statistics", ".qml", ".tif.vat.dbf":
        assert dropped in detail
    with rasterio.open("dst/a.tif") as out:
        assert out.tags(1) == {"OWNER": "survey"}
        assert files_in("dst") == ["a.tif"]
    assert findings(target="same", mapping=NO_CHANGE) == []
    assert files_in("same") == files_in("src")


def test_what_another_format_cannot_hold_is_named():
    ((kind, detail),) = findings(make("palette.png"), "dst/a.npy")
    assert kind == "dropped"
    assert "palette" in detail
    assert "transparency" in detail


@pytest.mark.parametrize("name", ["a.TfW", "a.tifw", "a.wld"])
def test_every_kind_of_world_file_goes_along(name):
    picture()("src/a.tif")
    Path("src", name).write_text(WORLD)
    Path("src/a.prj").write_text("PROJCS")
    assert findings() == []
    assert files_in("dst") == files_in("src")


def test_a_jpeg_keeps_its_world_file_and_orientation_as_a_png():
    picture(MASK // 4 * 255, exif=exif(6), quality=100, beside={".jgw": WORLD})(Path("src/a.jpg"))
    assert rl.convert("src", "dst", from_="kvasir", to="train").ok
    assert Image.open("dst/a.png").getexif()[ORIENTATION_TAG] == 6
    assert by_gdal("dst/a.png").facts["transform"] == TRANSFORM


def test_categories_beside_a_raster_follow_a_remap():
    raster()("src/a.tif")
    names = "".join(f"<Category>{name}</Category>" for name in ["none", "water", "forêt", "", "town"])
    band = (
        f'<PAMRasterBand band="1"><CategoryNames>{names}</CategoryNames><Histograms><x/></Histograms></PAMRasterBand>'
    )
    Path("src/a.tif.aux.xml").write_text(f"<PAMDataset>{band}</PAMDataset>", "utf-8")
    assert findings(mapping={1: 2, 2: 1, 4: 3}) == [("dropped", "it was written without its statistics")]
    assert rl.read_labels("dst/a.tif").names == {0: "none", 1: "forêt", 2: "water", 3: "town"}


def test_overviews_are_made_again_by_nearest_neighbour():
    raster(MASK * 50, driver="COG", blocksize=128, resampling="cubic")("src/a.tif")
    assert findings(mapping={200: 7}) == []
    with rasterio.open("dst/a.tif", overview_level=0) as overview:
        assert np.unique(overview.read()).tolist() == [0, 7, 50, 100]


def test_what_an_old_output_left_beside_it_does_not_describe_the_new():
    assert findings(make("world.png"), "dst/a.png") == []
    raster(transform=rasterio.Affine(1, 0, 7, 0, -1, 9))("moved.tif")
    assert rl.convert("moved.tif", "dst/a.png", mapping=SWAP, overwrite=True).ok
    assert by_gdal("dst/a.png").facts["transform"].c == 7
    assert rl.convert(make("grey.png"), "dst/a.png", mapping=SWAP, overwrite=True).ok
    assert files_in("dst") == ["a.png"]


def test_a_bare_array_written_over_a_picture_leaves_its_world_file():
    rl.write_labels(make("world.png"), MASK[::-1])
    assert by_gdal("src/world.png").facts["transform"] == TRANSFORM


def test_notes_that_may_name_the_old_values_are_dropped_and_named():
    raster(then=lambda file: file.update_tags(CLASS_1="water", NOTE="1=water, 2=forest", DATE="10:30"))("src/a.tif")
    nrrd.write("src/b.nrrd", STACK, {"organs": "liver: 1, spleen: 2", "site": "3"})
    with h5py.File("src/c.h5", "w") as file:
        file["label"] = STACK
        file["label"].attrs.update(organs=["liver", "spleen"], site=3, _FillValue=2)
    dropped = " ".join(detail for _, detail in findings())
    assert dropped.count("organs") == 2
    assert "CLASS_1" in dropped
    assert "NOTE" in dropped
    assert "DATE" not in dropped
    assert "site" not in dropped
    assert rl.read_labels("dst/c.h5").nodata == 1


def test_a_label_that_is_edited_and_saved_keeps_what_is_its_own():
    path = make("geo_no_data.tif")
    file = rl.read_labels(path)
    np.asarray(file)[10, 10] = 3

    rl.write_labels(path, file)

    saved = rl.read_labels(path)
    assert saved.nodata == 4
    assert np.asarray(saved)[10, 10] == 3


def test_other_labels_that_overwrite_like_name_what_it_loses():
    path = make("geo_no_data.tif")
    with pytest.warns(UserWarning, match="without its no-data value"):
        rl.write_labels(path, MASK[::-1], like=path)


def test_an_even_prediction_is_no_remap_of_a_blank_image():
    raster(np.zeros_like(MASK), nodata=0)("blank.tif")
    rl.write_labels("out.tif", np.ones_like(MASK), like="blank.tif")
    assert rl.read_labels("out.tif").nodata is None


@pytest.mark.parametrize("name", ["stored.npz", "plain.h5"])
def test_no_array_is_replaced_or_lost_unasked(name):
    out = f"out{make(name).suffix}"
    for key in "first", "label":
        rl.write_labels(out, STACK[::-1], like=f"src/{name}", key=key)
    np.testing.assert_array_equal(rl.read_labels(out, key="first"), STACK[::-1])
    with pytest.raises(rl.LabelFileError, match="has an array named 'label' already"):
        rl.write_labels(out, STACK)


@pytest.mark.parametrize("code", [0, 6, 30])
def test_a_niftis_names_follow_a_remap(code):
    rows = '<Label Key="1" Red="1"><![CDATA[kidney]]></Label><Label Key="2">liver &amp; co</Label>'
    image = nibabel.Nifti1Image(STACK, AFFINE)
    extensions = [(code, f"<LabelTable>{rows}</LabelTable>"), (6, "drawn twice"), (6, "1: kidney"), (4, "afni")]
    for own_code, text in extensions:
        image.header.extensions.append(nibabel.nifti1.Nifti1Extension(own_code, text.encode()))
    nibabel.save(image, "src/a.nii.gz")
    ((kind, detail),) = findings()
    assert kind == "dropped"
    assert detail.count("extension") == 2
    table, comment = (extension.content.rstrip(b"\0") for extension in nibabel.load("dst/a.nii.gz").header.extensions)
    assert b'<Label Key="2" Red="1"><![CDATA[kidney]]>' in table
    assert comment == b"drawn twice"
    assert rl.read_labels("dst/a.nii.gz").names == {2: "kidney", 1: "liver & co"}
    findings(target="merged", mapping={2: 1, 1: 1})
    assert rl.read_labels("merged/a.nii.gz").names == {1: "kidney + liver & co"}


def test_freesurfers_colour_table_is_dropped_by_a_remap_alone():
    Path("src/a.mgh").write_bytes(nibabel.MGHImage(STACK, AFFINE).to_bytes() + struct.pack(">3i", 1, -2, 5))
    assert findings() == [("dropped", "it was written without its colour table")]
    assert findings(target="same", mapping=NO_CHANGE) == []


def test_segment_names_in_any_script_survive():
    image = sitk.GetImageFromArray(STACK)
    for number, (value, name) in enumerate({1: "Läsion", 4: "肝脏"}.items()):
        image.SetMetaData(f"Segment{number}_Name", name)
        image.SetMetaData(f"Segment{number}_LabelValue", str(value))
    sitk.WriteImage(image, "src/a.seg.nrrd")
    assert findings(mapping={4: 3}) == []
    out = sitk.ReadImage("dst/a.seg.nrrd")
    assert out.GetMetaData("Segment1_Name") == "肝脏"
    assert out.GetMetaData("Segment1_LabelValue") == "3"
    assert rl.read_labels("dst/a.seg.nrrd").names == {1: "Läsion", 3: "肝脏"}


@pytest.mark.parametrize("bands", [1, 3])
@pytest.mark.parametrize(("dtype", "nodata"), [("uint16", 0), ("uint8", 255)])
def test_an_image_gives_a_prediction_its_geometry_and_nothing_else(bands, dtype, nodata):
    image = np.random.default_rng(0).integers(1, 250, (64, 64, bands)).astype(dtype)
    raster(image, nodata=nodata, then=lambda file: setattr(file, "scales", [1e-4] * bands))("image.tif")
    prediction = np.where(image[..., 0] > 100, 255, 0).astype(np.uint8)  # a function of the values, as a remap is
    rl.write_labels("out.tif", prediction, like="image.tif")
    with rasterio.open("out.tif") as out:
        assert out.transform == TRANSFORM
        assert out.nodata is None
        assert out.scales == (1,)
        assert out.dtypes == ("uint8",)


def test_a_label_of_which_it_is_no_remap_gives_no_palette():
    picture(palette=PALETTE)("label.png")
    rl.write_labels("out.png", MASK[::-1], like="label.png")
    assert Image.open("out.png").mode == "L"


def test_a_label_of_which_it_is_no_remap_gives_its_spacing_but_no_names():
    nrrd.write("label.nrrd", STACK, {"spacings": [1, 2, 3], "Segment0_Name": "liver", "Segment0_LabelValue": "1"})
    rl.write_labels("out.nrrd", STACK[::-1], like="label.nrrd")
    assert not rl.read_labels("out.nrrd").names
    assert sitk.ReadImage("out.nrrd").GetSpacing() == (1, 2, 3)


def test_like_may_be_a_scaled_scan_with_several_contrasts():
    scan = nibabel.Nifti1Image(np.random.default_rng(0).random((*STACK.shape, 4)), AFFINE, dtype="int16")
    nibabel.save(scan, "scan.nii.gz")
    rl.write_labels("out.nii.gz", STACK, like="scan.nii.gz")
    np.testing.assert_array_equal(nibabel.load("out.nii.gz").dataobj, STACK)
    np.testing.assert_allclose(nibabel.load("out.nii.gz").affine, AFFINE)


@pytest.mark.parametrize(
    ("kind", "metadata"),
    [
        pytest.param("imagej", {"axes": "ZCYX", "spacing": 1.5, "unit": "um"}, id="imagej"),
        pytest.param("ome", {"axes": "ZCYX", "PhysicalSizeZ": 1.5}, id="ome"),
    ],
)
def test_a_label_has_the_voxel_size_of_a_stack_with_channels(kind, metadata):
    tifffile.imwrite("image.tif", np.stack([STACK * np.uint16(300)] * 2, 1), metadata=metadata, **{kind: True})
    rl.write_labels("out.tif", STACK, like="image.tif")
    with tifffile.TiffFile("out.tif") as out:
        assert out.series[0].kind == kind
        assert out.series[0].axes == "ZYX"
        assert "1.5" in out.pages[0].description
        np.testing.assert_array_equal(out.asarray(), STACK)


def centre_in_the_scanner(path):
    image = sitk.ReadImage(path)
    index = np.argwhere(sitk.GetArrayFromImage(image) == 4).mean(axis=0)[::-1]
    return image.TransformContinuousIndexToPhysicalPoint(index.tolist())


VOLUME_SOURCES = ["plain.nii.gz", "compressed.mha", "itk.nrrd"]
VOLUME_TARGETS = ["out.nii.gz", "out.mha"]


@pytest.mark.parametrize("target", VOLUME_TARGETS)
@pytest.mark.parametrize("source", VOLUME_SOURCES)
def test_a_label_is_written_with_its_own_affine(source, target):
    path = make(source)
    loaded = mt.LoadImage(ensure_channel_first=True)(path)
    turned = mt.Orientation("RAS")(loaded)
    for label in loaded, turned, turned[0], tio.ToCanonical()(tio.LabelMap(path)), loaded[0]:
        rl.write_labels(target, label)
        np.testing.assert_allclose(centre_in_the_scanner(target), centre_in_the_scanner(path), atol=1e-3)


@pytest.mark.parametrize("target", VOLUME_TARGETS)
@pytest.mark.parametrize("source", VOLUME_SOURCES)
def test_a_label_takes_like_only_while_it_has_not_moved(source, target):
    path = make(source)
    loaded = mt.LoadImage(ensure_channel_first=True)(path)
    rl.write_labels(target, loaded, like=path)
    assert sitk.ReadImage(target).GetSize() == sitk.ReadImage(path).GetSize()
    for moved in mt.Orientation("RAS")(loaded), mt.Flip(0)(loaded):
        with pytest.raises(rl.LabelFileError, match="own affine is not that of like="):
            rl.write_labels(target, moved, like=path)


def test_a_picture_that_monai_loaded_is_written_upright():
    label = mt.LoadImage(ensure_channel_first=True)(make("grey.png"))
    rl.write_labels("a.png", label)
    rl.write_labels("a.tif", label, like=make("geo.tif"))
    np.testing.assert_array_equal(Image.open("a.png"), MASK)
    np.testing.assert_array_equal(by_gdal("a.tif").labels, MASK)
    with pytest.raises(rl.LabelFileError, match="flipped"):
        rl.write_labels("a.tif", mt.Flip(0)(label), like="src/geo.tif")


def save_arrays(path, **arrays):
    if path.endswith(".npz"):
        np.savez(path, **arrays)
        return
    with h5py.File(path, "w") as file:
        file.update(arrays)


def load_arrays(path):
    if path.endswith(".npz"):
        with np.load(path) as arrays:
            return {key: arrays[key].tolist() for key in arrays}
    with h5py.File(path) as arrays:
        return {key: arrays[key][()].tolist() for key in arrays}


@pytest.fixture(params=["a.npz", "a.h5"])
def archive(request):
    """The name of a file in ``src`` that has an image and two labels."""
    save_arrays(f"src/{request.param}", imgs=STACK * 9, gt_a=STACK, gt_b=STACK[::-1])
    return request.param


def test_a_file_with_two_labels_asks_for_a_key(archive):
    with pytest.raises(rl.LabelFileError, match="any of gt_a, gt_b could be the label: say which with key= or --key"):
        rl.read_labels(f"src/{archive}")


def test_a_key_that_the_file_lacks_is_an_error(archive):
    with pytest.raises(rl.LabelFileError, match="no array named 'seg', only"):
        rl.read_labels(f"src/{archive}", key="seg")


def test_check_passes_a_file_with_two_labels_only_with_a_key(archive):
    assert main(["check", "src", "--num-classes", "5"]) == 1
    assert main(["check", "src", "--num-classes", "5", "--key", "gt_b"]) == 0


def test_a_key_chooses_the_array_to_write_and_the_others_are_kept(archive):
    assert main(["convert", "src", "dst", "--map", "4:300", "--key", "gt_b"]) == 0
    rl.write_labels(f"dst/{archive}", STACK // 4, key="gt_a")
    rl.write_labels(f"dst/{archive}", STACK // 2, key="new")

    assert load_arrays(f"dst/{archive}") == {
        "imgs": (STACK * 9).tolist(),
        "gt_a": (STACK // 4).tolist(),
        "gt_b": np.where(STACK == 4, 300, STACK.astype(int))[::-1].tolist(),
        "new": (STACK // 2).tolist(),
    }


def kinds_of_findings(image_options, label_options):
    os.mkdir("images")
    raster(**image_options)("images/a.tif")
    raster(**label_options)("src/a.tif")
    return [finding.kind for finding in rl.audit("src", num_classes=5, images="images").findings]


@pytest.mark.parametrize("other", ["+proj=sinu", "+proj=aea +lat_1=20 +lat_2=60"])
def test_custom_coordinate_systems_are_told_apart(other):
    assert kinds_of_findings({"crs": "+proj=aea +lat_1=29.5 +lat_2=45.5"}, {"crs": other}) == ["geometry"]


def test_a_coordinate_system_that_is_spelt_in_two_ways_is_one():
    assert kinds_of_findings({"crs": "EPSG:3857"}, {"crs": "EPSG:3857", "GEOTIFF_KEYS_FLAVOR": "ESRI_PE"}) == []


def test_a_geotiff_asks_for_its_extra_and_a_plain_tiff_does_not(monkeypatch):
    make("geo.tif")
    make("WORLD.TIF")
    monkeypatch.setitem(sys.modules, "rasterio", None)
    with pytest.raises(rl.LabelFileError, match=r'pip install "\.\[geo\]"'):
        rl.read_labels("src/geo.tif")
    assert findings("src/WORLD.TIF") == []


def test_a_label_in_a_folder_that_cannot_be_listed_keeps_its_world_file(monkeypatch):
    path = make("world.png")
    listdir = os.listdir

    def listdir_except_the_source(folder):
        if os.path.basename(folder) == "src":
            raise PermissionError(13, "Permission denied", folder)
        return listdir(folder)

    monkeypatch.setattr(os, "listdir", listdir_except_the_source)

    assert rl.audit(path, workers=1).ok
    assert findings(path, "dst/a.png") == []
    assert by_gdal("dst/a.png").facts["transform"] == TRANSFORM


def test_like_is_decoded_once(monkeypatch):
    path = make("plain.nii.gz")
    decoded = []
    pieces_of = RawPixels.pieces_of

    def counting_pieces_of(self, stream, at_once):
        decoded.append(self.path)
        return pieces_of(self, stream, at_once)

    monkeypatch.setattr(RawPixels, "pieces_of", counting_pieces_of)

    rl.write_labels("out.nii.gz", rl.RemapLabels(SWAP)(STACK.T), like=path)

    assert decoded == [str(path)]
