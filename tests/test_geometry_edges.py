"""Where a label lies, to the half pixel, in the less usual ways that files have of saying so."""

import os
from pathlib import Path

import h5py
import nibabel
import nrrd
import numpy as np
import pytest
import rasterio
import SimpleITK as sitk
import tifffile
import torch
import torchio as tio
from label_files import AFFINE, ORIENTATION_TAG, WORLD, by_itk, exif, nifti, picture, raster, tiff
from PIL import Image

import remaplabels as rl

pytestmark = [
    pytest.mark.usefixtures("in_a_folder"),
    pytest.mark.filterwarnings("error:.*written without"),
    pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning"),
]
PLANE = np.uint8([[0, 1, 1, 2, 2], [0, 0, 1, 2, 0]])
VOLUME = np.arange(30, dtype=np.uint8).reshape(2, 3, 5) % 3
SWAP = {1: 2, 2: 1}
LAND = rl.Convention.from_names(["background", "water", "forest"])
TURNED = rasterio.Affine(1, 2, 30, 4, -5, 60)

# GeoTIFF's tags, and the values of its key that says what a tie point is.
PIXEL_SCALE_TAG = 33550
TIE_POINT_TAG = 33922
GEO_KEYS_TAG = 34735
PIXEL_IS_AREA = 1
PIXEL_IS_POINT = 2


def made(name, write):
    write(Path(name))
    return name


def tied(raster_type, x, y, labels=PLANE):
    """A writer of a GeoTIFF in UTM 16N, without GDAL, whose first pixel is tied to this point."""
    keys = [1, 1, 0, 3, 1024, 0, 1, 1, 1025, 0, 1, raster_type, 3072, 0, 1, 32616]
    tags = [
        (PIXEL_SCALE_TAG, "d", 3, [0.5, 0.25, 0]),
        (TIE_POINT_TAG, "d", 6, [0, 0, 0, x, y, 0]),
        (GEO_KEYS_TAG, "H", len(keys), keys),
    ]
    return tiff(labels, extratags=tags)


# In each, the corner of the first pixel is at (700000, 3000000).
UPRIGHT_MAPS = {
    "area.tif": tied(PIXEL_IS_AREA, 700000, 3000000),
    "point.tif": tied(PIXEL_IS_POINT, 700000.25, 2999999.875),
    "world.tif": picture(PLANE, beside={".tfw": WORLD}),
    "world.png": picture(PLANE, beside={".pgw": WORLD}),
    "aux_xml.png": raster(PLANE, driver="PNG"),
}
# In each, it is at (30, 60).
TURNED_MAPS = {
    "area.tif": raster(PLANE, transform=TURNED),
    "point.tif": raster(PLANE, transform=TURNED, then=lambda file: file.update_tags(AREA_OR_POINT="Point")),
    "world.png": picture(PLANE, beside={".pgw": "1\n4\n2\n-5\n31.5\n59.5\n"}),
    "aux_xml.png": raster(PLANE, driver="PNG", transform=TURNED),
}


def transform_of(path):
    with rasterio.open(path) as file:
        return file.transform[:6]


@pytest.mark.parametrize("name", UPRIGHT_MAPS)
def test_the_affine_of_a_map_gives_the_centre_of_a_pixel(name):
    affine = rl.read_labels(made(name, UPRIGHT_MAPS[name])).affine

    assert affine[:2].tolist() == [[0, 0.5, 0, 700000.25], [-0.25, 0, 0, 2999999.875]]


@pytest.mark.parametrize("name", TURNED_MAPS)
def test_the_affine_of_a_turned_map_gives_the_centre_of_a_pixel(name):
    affine = rl.read_labels(made(name, TURNED_MAPS[name])).affine

    assert affine[:2].tolist() == [[2, 1, 0, 31.5], [-5, 4, 0, 59.5]]


@pytest.mark.parametrize("extension", [".tif", ".png", ".bmp"])
@pytest.mark.parametrize("name", UPRIGHT_MAPS)
def test_a_map_is_written_with_its_corner_where_it_was(name, extension):
    made(name, UPRIGHT_MAPS[name])

    assert rl.convert(name, f"converted/a{extension}", mapping=SWAP, workers=1).ok
    rl.write_labels(f"predicted/a{extension}", PLANE[::-1], like=name)

    assert transform_of(f"converted/a{extension}") == (0.5, 0, 700000, 0, -0.25, 3000000)
    assert transform_of(f"predicted/a{extension}") == (0.5, 0, 700000, 0, -0.25, 3000000)


@pytest.mark.parametrize("extension", [".tif", ".png"])
@pytest.mark.parametrize("name", TURNED_MAPS)
def test_a_turned_map_is_written_with_its_corner_where_it_was(name, extension):
    rl.write_labels(f"new/a{extension}", PLANE[::-1], like=made(name, TURNED_MAPS[name]))

    assert transform_of(f"new/a{extension}") == (1, 2, 30, 4, -5, 60)


def test_a_geotiff_that_is_tied_by_a_centre_stays_so():
    rl.write_labels("new.tif", PLANE[::-1], like=made("a.tif", UPRIGHT_MAPS["point.tif"]))

    with tifffile.TiffFile("new.tif") as file:
        assert file.geotiff_metadata["GTRasterTypeGeoKey"] == PIXEL_IS_POINT
        assert file.geotiff_metadata["ModelTiepoint"] == [0, 0, 0, 700000.25, 2999999.875, 0]


WATER = np.uint8([[0, 1, 0, 0, 0]] * 2)
FOREST = np.uint8([[0, 0, 0, 1, 0]] * 2)


@pytest.mark.parametrize(
    "write_forest",
    [tied(PIXEL_IS_POINT, 700000.25, 2999999.875, FOREST), picture(FOREST, beside={".tfw": WORLD})],
    ids=["point", "world file"],
)
def test_one_grid_that_is_spelt_by_corner_and_by_centre_is_one(write_forest):
    paths = [made("water.tif", tied(PIXEL_IS_AREA, 700000, 3000000, WATER)), made("forest.tif", write_forest)]

    assert np.asarray(rl.read_labels(paths, by_name=LAND)).tolist() == [[0, 1, 0, 2, 0]] * 2


@pytest.mark.parametrize(
    ("write_forest", "difference"),
    [
        (tied(PIXEL_IS_POINT, 700000, 3000000, FOREST), "shifted 0.5 pixels left and 0.5 pixels up"),
        (picture(FOREST, beside={".tfw": "0.5 0 0 -0.25 700000 3000000"}), "shifted 0.5 pixels left and 0.5 pixels up"),
        (raster(FOREST, crs="EPSG:32617"), "coordinate system is EPSG:32617, and EPSG:32616"),
        (picture(FOREST), "only one of them says where it lies"),
    ],
    ids=["point", "world file", "next zone", "nowhere"],
)
def test_classes_that_lie_apart_on_the_map_are_not_merged(write_forest, difference):
    paths = [made("water.tif", tied(PIXEL_IS_AREA, 700000, 3000000, WATER)), made("forest.tif", write_forest)]

    with pytest.raises(rl.LabelShapeError, match=difference):
        rl.read_labels(paths, by_name=LAND)


def test_a_map_with_a_coordinate_system_and_no_transform_is_not_converted_without_it():
    made("a.tif", raster(PLANE, transform=None))

    (finding,) = rl.convert("a.tif", "new/a.npy", mapping=SWAP, workers=1).findings

    assert "would lose its coordinate system" in finding.detail


def test_the_place_in_an_aux_xml_is_kept_with_a_prediction_and_nothing_else_is():
    made("a.png", picture(PLANE))
    Path("a.png.aux.xml").write_text(
        "<PAMDataset><GeoTransform>30, 1, 2, 60, 4, -5</GeoTransform>"
        "<Metadata domain='GEOLOCATION'><MDI key='X_DATASET'>lon.tif</MDI></Metadata>"
        "<PAMRasterBand band='1'><NoDataValue>2</NoDataValue></PAMRasterBand></PAMDataset>"
    )

    rl.write_labels("new.png", PLANE[::-1], like="a.png")

    with rasterio.open("new.png") as file:
        assert file.transform == TURNED
        assert file.tags(ns="GEOLOCATION") == {"X_DATASET": "lon.tif"}
        assert file.nodata is None


def saved(name, labels, affine):
    nibabel.save(nibabel.Nifti1Image(labels, np.array(affine, float)), name)
    return name


def grid(spacing=1, x=0, shear=0):
    return [[spacing, shear, 0, x], [0, spacing, 0, 0], [0, 0, spacing, 0], [0, 0, 0, 1]]


@pytest.mark.parametrize(
    ("own", "of_like", "difference"),
    [
        (grid(spacing=0.01, x=0.005), grid(spacing=0.01), "origin"),
        (grid(spacing=8, x=4), grid(spacing=8), "origin"),
        (grid(shear=0.01), grid(shear=0.02), "orientation"),
    ],
)
def test_a_label_that_is_slightly_off_the_grid_of_like_is_refused(own, of_like, difference):
    label = rl.read_labels(saved("label.nii", VOLUME, own))

    with pytest.raises(rl.LabelFileError, match=f"its {difference} is"):
        rl.write_labels("new.nii", label, like=saved("image.nii", VOLUME, of_like))


def test_a_label_that_is_off_by_a_hundredth_of_a_voxel_takes_the_grid_of_like():
    label = rl.read_labels(saved("label.nii", VOLUME, grid(spacing=8, x=0.08)))

    rl.write_labels("new.nii", label, like=saved("image.nii", VOLUME, grid(spacing=8)))

    assert nibabel.load("new.nii").affine.tolist() == grid(spacing=8)


def test_a_series_is_compared_with_like_by_its_three_axes_of_space():
    series = np.stack([VOLUME, VOLUME], axis=-1)
    label = rl.read_labels(saved("label.nii", series, grid(spacing=2, x=0.01)))

    rl.write_labels("new.nii", label, like=saved("image.nii", series, grid(spacing=2)))

    assert nibabel.load("new.nii").affine.tolist() == grid(spacing=2)


def test_a_label_from_torchio_fits_a_like_whose_unit_is_microns():
    label = tio.LabelMap(tensor=torch.tensor(VOLUME[np.newaxis]), affine=AFFINE)  # Hosts ignore the unit.

    rl.write_labels("new.nii", label, like=made("image.nii", nifti(VOLUME, unit="micron")))

    written = nibabel.load("new.nii")
    assert written.affine.tolist() == AFFINE.tolist()
    assert written.header.get_xyzt_units()[0] == "micron"


def test_the_channels_of_a_torchio_label_become_the_fourth_axis():
    channels = np.stack([VOLUME == 1, VOLUME == 2]).astype(np.uint8)

    rl.write_labels("a.nii", tio.LabelMap(tensor=torch.tensor(channels), affine=AFFINE))

    written = np.asarray(nibabel.load("a.nii").dataobj)
    assert written.shape == (2, 3, 5, 2)
    assert written[0, 0].tolist() == [[0, 0], [1, 0], [0, 1], [0, 0], [1, 0]]


def test_a_label_that_a_host_has_moved_does_not_fit_a_picture():
    label = tio.LabelMap(tensor=torch.tensor(PLANE.T[np.newaxis, ..., np.newaxis]), affine=np.array(grid(x=3.0)))

    with pytest.raises(rl.LabelFileError, match="flipped, cropped or resampled"):
        rl.write_labels("new.png", label, like=made("image.png", picture(PLANE)))


def test_a_label_that_has_not_moved_fits_a_picture_whichever_way_its_axes_run():
    label = rl.read_labels(saved("label.nii", PLANE.T, np.eye(4)))

    rl.write_labels("new.png", label, like=made("image.png", picture(PLANE, exif=exif(1))))

    assert np.array(Image.open("new.png")).tolist() == [[0, 1, 1, 2, 2], [0, 0, 1, 2, 0]]


def test_a_label_from_a_host_does_not_take_the_orientation_tag_of_a_tiff_again():
    label = tio.LabelMap(tensor=torch.tensor(PLANE.T[np.newaxis, ..., np.newaxis]))
    made("image.tif", picture(PLANE, tiffinfo={ORIENTATION_TAG: 3}))

    with pytest.raises(rl.LabelFileError, match="already applied the orientation tag"):
        rl.write_labels("new.tif", label, like="image.tif")


def test_an_orientation_from_a_tiff_is_written_into_a_png_as_the_standard_has_it():
    rl.write_labels("new.png", PLANE[::-1], like=made("a.tif", picture(PLANE, tiffinfo={ORIENTATION_TAG: 3})))

    assert Image.open("new.png").getexif()[ORIENTATION_TAG] == 3
    assert Path("new.png").read_bytes().partition(b"eXIf")[2][:4] in (b"MM\0*", b"II*\0")  # JPEG's prefix is not there.


def test_a_flat_slice_is_a_nrrd_of_two_dimensions():
    saved("a.nii", PLANE, [[0, -2, 0, 10], [1.5, 0, 0, -7], [0, 0, 1, 0], [0, 0, 0, 1]])

    rl.write_labels("new.nrrd", PLANE[::-1], like="a.nii")

    image = sitk.ReadImage("new.nrrd")
    assert image.GetSpacing() == (1.5, 2)
    assert image.GetOrigin() == (-10, 7)
    assert image.GetDirection() == (0, 1, -1, 0)


@pytest.mark.parametrize(
    ("affine", "directions", "origin"),
    [
        ([[2, 0, 0, 0], [0, 3, 0, 0], [0, 0, 1, 9]], [[-2, 0, 0], [0, -3, 0]], [0, 0, 9]),
        ([[0, 0, 1, 5], [0, 3, 0, 0], [2, 0, 0, 0]], [[0, 0, 2], [0, -3, 0]], [-5, 0, 0]),
        ([[2, 0, 0, 0], [0, 0, 1, 5], [0, 3, 0, 0]], [[-2, 0, 0], [0, 0, 3]], [0, -5, 0]),
    ],
    ids=["axial", "sagittal", "coronal"],
)
def test_a_slice_in_space_keeps_its_third_coordinate_as_a_nrrd(affine, directions, origin):
    rl.write_labels("new.nrrd", PLANE[::-1], like=saved("a.nii", PLANE, [*affine, [0, 0, 0, 1]]))

    header = nrrd.read_header("new.nrrd")
    assert header["space"] == "left-posterior-superior"
    assert header["space directions"].tolist() == directions
    assert header["space origin"].tolist() == origin


def test_a_slice_in_space_is_not_converted_to_a_metaimage_that_would_lie_elsewhere():
    saved("a.nii", PLANE, [[2, 0, 0, 0], [0, 3, 0, 0], [0, 0, 1, 9], [0, 0, 0, 1]])

    (finding,) = rl.convert("a.nii", "new/a.mha", mapping=SWAP, workers=1).findings

    assert "would lose its position and spacing" in finding.detail


def test_a_volume_at_the_origin_is_a_nrrd_of_three_dimensions():
    rl.write_labels("new.nrrd", VOLUME[::-1], like=saved("a.nii", VOLUME, grid(spacing=2)))

    assert nrrd.read_header("new.nrrd")["space directions"].tolist() == [[-2, 0, 0], [0, -2, 0], [0, 0, 2]]


def test_a_series_has_its_grid_on_three_axes_as_a_nrrd_and_as_a_metaimage():
    series = np.stack([VOLUME, VOLUME[::-1]], axis=-1)
    saved("a.nii", series, AFFINE)

    rl.write_labels("new.nrrd", series, like="a.nii")
    rl.write_labels("new.mha", series, like="a.nii")

    assert nrrd.read_header("new.nrrd")["kinds"] == ["domain", "domain", "domain", "list"]
    assert by_itk(Path("new.nrrd")).affine.tolist() == AFFINE.tolist()
    image = sitk.ReadImage("new.mha")
    assert image.GetSpacing() == (1.5, 2, 3, 1)
    assert image.GetOrigin() == (-10, 7, 4, 0)
    assert rl.read_labels("new.mha").affine is None  # Its first three indices are t, z and y.


@pytest.mark.parametrize(("unit", "spacing"), [("mm", 2), ("um", 0.002), ("cm", 20), ("pixel", 2)])
def test_the_affine_of_a_nrrd_is_in_millimetres(unit, spacing):
    nrrd.write("a.nrrd", VOLUME, {"space": "RAS", "space directions": 2 * np.eye(3), "space units": [unit] * 3})

    assert rl.read_labels("a.nrrd").affine.tolist() == grid(spacing)


def test_a_prediction_has_its_grid_in_the_words_of_the_nrrd_that_it_is_like():
    nrrd.write("a.nrrd", VOLUME, {"space": "RAS", "space directions": 2 * np.eye(3), "space units": ["um"] * 3})

    rl.write_labels("new.nrrd", VOLUME[::-1], like="a.nrrd")

    header = nrrd.read_header("new.nrrd")
    assert header["space"] == "RAS"
    assert header["space directions"].tolist() == [[2, 0, 0], [0, 2, 0], [0, 0, 2]]
    assert header["space units"] == ["um", "um", "um"]


def test_a_prediction_for_a_nrrd_of_several_layers_has_their_grid_and_no_axis_for_them():
    directions = [[np.nan] * 3, *(2 * np.eye(3))]
    header = {"space": "RAS", "space directions": directions, "kinds": ["list", "domain", "domain", "domain"]}
    nrrd.write("a.nrrd", np.stack([VOLUME] * 4), header)

    rl.write_labels("new.nrrd", VOLUME, like="a.nrrd")

    seen = by_itk(Path("new.nrrd"))
    assert seen.labels.tolist() == VOLUME.tolist()
    assert seen.affine.tolist() == grid(spacing=2)


def test_a_prediction_takes_the_grid_of_a_metaimage_and_none_of_its_notes():
    image = sitk.GetImageFromArray(VOLUME)
    image.SetSpacing([1.5, 2, 3])
    image.SetOrigin([10, -20, 30])
    image.SetMetaData("Patient", "someone")
    sitk.WriteImage(image, "a.mha")

    rl.write_labels("new.mha", VOLUME[::-1, ::-1], like="a.mha")

    written = sitk.ReadImage("new.mha")
    assert written.GetSpacing() == (1.5, 2, 3)
    assert written.GetOrigin() == (10, -20, 30)
    assert not written.HasMetaDataKey("Patient")


def test_a_prediction_takes_the_spacing_of_an_hdf5_image():
    with h5py.File("image.h5", "w") as file:
        file.create_dataset("raw", data=VOLUME / 7).attrs["element_size_um"] = [5, 1, 1]

    rl.write_labels("new.h5", VOLUME[::-1], like="image.h5")

    with h5py.File("new.h5") as file:
        assert file["label"].attrs["element_size_um"].tolist() == [5, 1, 1]


def test_an_analyze_pair_lies_where_the_matlab_file_beside_it_says():
    nibabel.save(nibabel.Spm2AnalyzeImage(VOLUME, AFFINE), "a.hdr")
    assert os.path.exists("a.mat")

    assert rl.read_labels("a.hdr").affine.tolist() == AFFINE.tolist()


@pytest.mark.parametrize(
    ("qform", "sform", "lost"),
    [(None, None, "its lack of an orientation"), (np.diag([1.5, 2, 3, 1]), AFFINE, "its qform, which differs")],
)
def test_a_nifti_that_tools_place_differently_is_not_converted_to_a_format_of_one_place(qform, sform, lost):
    image = nibabel.Nifti1Image(VOLUME, None)
    image.set_qform(qform, code=int(qform is not None))
    image.set_sform(sform, code=int(sform is not None))
    nibabel.save(image, "a.nii")

    (finding,) = rl.convert("a.nii", "new/a.nrrd", mapping=SWAP, workers=1).findings

    assert f"would lose {lost}" in finding.detail
    assert not os.path.exists("new/a.nrrd")


@pytest.mark.parametrize(
    ("name", "write", "labels"),
    [
        ("a.nii", nifti(VOLUME), VOLUME.T),
        ("a.nii", nifti(VOLUME), VOLUME[0]),
        ("a.tif", raster(PLANE), PLANE.T),
        ("a.png", picture(PLANE, exif=exif(6)), PLANE.T),
    ],
    ids=["reversed", "one slice", "map", "turned picture"],
)
def test_labels_of_another_shape_are_not_given_the_place_of_like(name, write, labels):
    with pytest.raises(rl.LabelFileError, match="and the original's grid is"):
        rl.write_labels(f"new/{name}", labels, like=made(name, write))


def test_labels_of_another_shape_are_not_taken_for_one_of_two_layers():
    directions = [[np.nan] * 3, *(2 * np.eye(3))]
    header = {"space": "RAS", "space directions": directions, "kinds": ["list", "domain", "domain", "domain"]}
    nrrd.write("a.nrrd", np.stack([VOLUME, VOLUME]), header)

    rl.write_labels("fits.nrrd", VOLUME, like="a.nrrd")
    with pytest.raises(rl.LabelFileError, match="and the original's grid is"):
        rl.write_labels("new.nrrd", VOLUME.T, like="a.nrrd")


def test_a_last_axis_that_like_lacks_is_the_fourth_of_a_nifti():
    regions = np.stack([VOLUME > 0, VOLUME == 1, VOLUME == 2], axis=-1)

    rl.write_labels("new.nii", regions, like=saved("a.nii", VOLUME, AFFINE))

    written = nibabel.load("new.nii")
    assert written.shape == (2, 3, 5, 3)
    assert written.affine.tolist() == AFFINE.tolist()


def test_every_page_of_a_stack_gets_the_orientation_of_like():
    made("a.tif", tiff(VOLUME, extratags=[(ORIENTATION_TAG, "H", 1, 3, False)]))

    rl.write_labels("new.tif", VOLUME[::-1, ::-1], like="a.tif")

    with tifffile.TiffFile("new.tif") as file:
        assert [page.tags["Orientation"].value for page in file.pages] == [3, 3]


@pytest.mark.parametrize("unit", [tifffile.RESUNIT.NONE, tifffile.RESUNIT.INCH])
def test_a_tiff_keeps_its_resolution_as_the_fractions_and_in_the_unit_that_it_had(unit):
    made("a.tif", tiff(PLANE, resolution=((1000, 3), (500, 7)), resolutionunit=unit))

    rl.write_labels("new.tif", PLANE[::-1], like="a.tif")

    with tifffile.TiffFile("new.tif") as file:
        tags = file.pages[0].tags
        assert (tags["XResolution"].value, tags["YResolution"].value) == ((1000, 3), (500, 7))
        assert tags["ResolutionUnit"].value == unit


def test_the_third_axis_of_a_slice_in_space_is_its_normal():
    nrrd.write("a.nrrd", PLANE, {"space": "RAS", "space directions": [[0, 2, 0], [0, 0, 3]], "space origin": [5, 6, 7]})

    assert rl.read_labels("a.nrrd").affine[:3].tolist() == [[0, 0, 1, 5], [2, 0, 0, 6], [0, 3, 0, 7]]


def test_a_series_in_a_space_with_time_is_placed_by_its_three_axes_of_space():
    header = {"space": "RAST", "space directions": np.diag([2, 2, 2, 9]), "space origin": [5, 0, 0, 7]}
    nrrd.write("a.nrrd", np.stack([VOLUME, VOLUME], axis=-1), header)

    assert rl.read_labels("a.nrrd").affine.tolist() == grid(spacing=2, x=5)


@pytest.mark.parametrize("text", [f"\ufeff{WORLD}", f"{WORLD.strip()}\x1a"], ids=["byte order mark", "end of DOS"])
def test_a_world_file_from_windows_is_read(text):
    Path("a.pgw").write_bytes(text.encode())

    assert rl.read_labels(made("a.png", picture(PLANE))).affine[:2, 3].tolist() == [700000.25, 2999999.875]
