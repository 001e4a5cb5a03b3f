"""Files that name their values, and one label from a file for each class. The exports here are generated."""

import itertools
import os
import pickle
import tracemalloc
from pathlib import Path

import nibabel
import nrrd
import numpy as np
import pytest
import rasterio
import SimpleITK as sitk
from PIL import Image

import remaplabels as rl
from remaplabels.catalog.built_tables import from_colors, from_names
from remaplabels.catalog.name_comparison import compare_names
from remaplabels.catalog.named_values import NamedValue
from remaplabels.conventions import as_convention
from remaplabels.formats.by_name.cases import group_into_cases, one_case
from remaplabels.formats.by_name.merging import merge
from remaplabels.formats.opening import open_labels
from remaplabels.formats.output import Output
from remaplabels.formats.rewriting import write_file
from remaplabels.formats.sidecars import neighbours_of
from remaplabels.monai import LoadLabeld

pytestmark = pytest.mark.usefixtures("in_a_folder")

AFFINE = np.array([[0, -2, 0, 10], [1.5, 0, 0, -20], [0, 0, 3, 5], [0, 0, 0, 1]])
VOLUME = np.random.default_rng(0).integers(0, 4, (5, 6, 7), np.uint8)
PICTURE = VOLUME[0]
CHEST = as_convention(from_names(["background", "right lung", "left lung", "heart"], "chest"))
YARD = as_convention(from_names(["background", "shed", "pond", "hedge row"], "yard"))
TRANSFORM = rasterio.Affine(10, 0, 500, 0, -10, 900)


def made(path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return path


def nifti(path, array, affine=AFFINE, names=None):
    if array.dtype == bool:
        array = array.view(np.uint8)
    image = nibabel.Nifti1Image(array, affine)
    if names:
        rows = "".join(f'<Label Key="{value}"><![CDATA[{name}]]></Label>' for value, name in names.items())
        image.header.extensions.append(nibabel.nifti1.Nifti1Extension(0, f"<LabelTable>{rows}</LabelTable>".encode()))
    nibabel.save(image, made(path))
    return path


def png(path, array):
    Image.fromarray(array.astype(np.uint8)).save(made(path))
    return path


def slicer(path, array, segments):
    """``segments`` has the layer, value and name of each."""
    header = {"space": "left-posterior-superior", "space directions": np.diag([1.0, 2, 3]), "space origin": [4, 5, 6]}
    if array.ndim == 4:
        header["space directions"] = np.vstack([np.full(3, np.nan), header["space directions"]])
        header["kinds"] = ["list", "domain", "domain", "domain"]
    for number, segment in enumerate(segments):
        fields = zip(("Layer", "LabelValue", "Name"), segment, strict=True)
        header |= {f"Segment{number}_{field}": str(text) for field, text in fields if text is not None}
    nrrd.write(made(path), array.astype(np.uint8), header)
    return path


def geotiff(path, array, band="", nodata=None):
    profile = {"crs": "EPSG:32616", "transform": TRANSFORM, "dtype": "uint8", "nodata": nodata}
    with rasterio.open(made(path), "w", "GTiff", *array.shape[::-1], 1, **profile) as file:
        file.write(array.astype(np.uint8), 1)
    if band:
        Path(f"{path}.aux.xml").write_text(f'<PAMDataset><PAMRasterBand band="1">{band}</PAMRasterBand></PAMDataset>')
    return path


def categories(*names):
    return f"<CategoryNames>{''.join(f'<Category>{name}</Category>' for name in names)}</CategoryNames>"


def labelme(folder, mask, names):
    png(f"{folder}/img.png", mask * 50 + 7)
    png(f"{folder}/label_viz.png", np.dstack([mask] * 3))
    Path(folder, "label_names.txt").write_text("".join(f"{name}\n" for name in ["_background_", *names]))
    return png(f"{folder}/label.png", mask)


def brush(task, name, mask, number=0, tag="tag"):
    return png(f"export/task-{task}-annotation-{task + 10}-by-a@example.org-{tag}-{name}-{number}.png", mask)


def chest_case(folder="s01/segmentations"):
    return [nifti(f"{folder}/{name}.nii.gz", value == VOLUME) for value, name in ((1, "Right-Lung"), (2, "left_lung"))]


def by_name(path, convention=CHEST, overlap="error"):
    return np.asarray(rl.read_labels(path, by_name=convention, overlap=overlap))


def files_under(folder):
    return [str(path) for path in Path(folder).rglob("*") if path.suffix in (".png", ".gz", ".npy")]


# The names that files give their values.

SWAPPED = {1: "left lung", 2: "right lung", 3: "heart"}
ROWS = "".join(f"<Row><F>{name}</F><F>{value}</F></Row>" for value, name in SWAPPED.items())
FIELDS = "<FieldDefn><Usage>2</Usage></FieldDefn><FieldDefn><Usage>5</Usage></FieldDefn>"
NAMED_FILES = {
    "Slicer": lambda: slicer("a.seg.nrrd", VOLUME, [(0, value, name) for value, name in SWAPPED.items()]),
    "Slicer, with an axis for one layer": lambda: slicer(
        "a.seg.nrrd", VOLUME[None], [(0, *s) for s in SWAPPED.items()]
    ),
    "NIfTI": lambda: nifti("a.nii.gz", VOLUME.astype(np.float32), names={0: "???"} | SWAPPED),
    "categories": lambda: geotiff("a.tif", PICTURE, categories("", *SWAPPED.values())),
    "attribute table": lambda: geotiff(
        "a.tif", PICTURE, f"<GDALRasterAttributeTable>{FIELDS}{ROWS}</GDALRasterAttributeTable>"
    ),
    "LabelMe": lambda: labelme("a_json", PICTURE, SWAPPED.values()),
}


@pytest.mark.parametrize("make", NAMED_FILES.values(), ids=NAMED_FILES)
def test_names_outrank_numbers(make):
    path = make()
    file = rl.read_labels(path)
    assert file.names.items() >= SWAPPED.items()
    found = [(one.named.value, one.declared, one.belongs_at) for one in compare_names(file.named_values, CHEST)]
    assert found == [(1, "right lung", 2), (2, "left lung", 1)]

    decode = CHEST.to_train()
    message = rf"label 1 is named 'left lung' \(by chest it is 'right lung', and 'left lung' is 2\) in {path}"
    for chain in decode, rl.Compose([rl.CastLabelDtype(), decode]):
        with pytest.raises(rl.LabelError, match=message):
            chain(file)
    expected = np.array([0, 2, 1, 3])[np.asarray(file, int).squeeze()]
    np.testing.assert_array_equal(rl.Compose([rl.RemapLabels({1: 2, 2: 1}), decode])(file).squeeze(), expected)
    np.testing.assert_array_equal(decode(rl.read_labels(path, by_name=CHEST)), expected)


@pytest.mark.parametrize(
    ("value", "name"),
    [
        *[(1, name) for name in ("Right-Lung", "Segment_1", "Segment_2_1", "Label 3", "1", "7", "")],
        (0, "_background_"),
        (0, "Unclassified"),
        (1, "right lung + upper lobe"),
    ],
)
def test_names_that_contradict_nothing(value, name):
    assert list(compare_names([NamedValue(value, name)], CHEST)) == []


@pytest.mark.parametrize(
    ("value", "name", "verdict"),
    [
        (9, "heart", "MOVED"),
        (1, "background", "MOVED"),
        (3, "liver", "DIFFERENT"),
        (0, "water", "DIFFERENT"),
        (1, "Lung, right", "UNCONFIRMED"),
        (9, "liver", "UNCONFIRMED"),
    ],
)
def test_what_counts_as_a_contradiction(value, name, verdict):
    found = compare_names([NamedValue(value, name)], CHEST)
    assert [one.verdict.name for one in found] == [verdict]


def test_a_default_name_counts_where_the_table_has_it():
    (found,) = compare_names([NamedValue(1, "class2")], from_names(["background", "class1", "class2"]))
    assert (found.declared, found.belongs_at) == ("class1", 2)


def test_names_are_compared_with_colours_through_the_palette():
    path = labelme("a_json", PICTURE % 3, ["pond", "shed"])
    image = Image.open(path)
    image.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0])
    image.save(path)
    file = rl.read_labels(path)
    table = as_convention(from_colors({"background": (0, 0, 0), "shed": (128, 0, 0), "pond": (0, 128, 0)}))
    assert [one.belongs_at for one in compare_names(file.named_values, table, file.palette)] == [2, 1]
    with pytest.raises(rl.LabelError, match="label 1 is named 'pond'"):
        table.to_train()(file)


def test_a_convention_that_was_regrouped_contradicts_nothing():
    organs = rl.get_convention("totalsegmentator_v2")
    named = [NamedValue(label.value, label.means or label.name) for label in organs.labels]
    for table in organs.keep("liver"), organs.keep("liver", rest="ignore"), organs.merge({"gut": ["colon", "stomach"]}):
        assert not any(one.contradicts for one in compare_names(named, table))


def test_segments_on_every_layer():
    layers = np.stack([VOLUME == 1, VOLUME == 2])
    for segments in [(0, 1, "heart"), (1, 1, "left lung")], [(None, None, "heart"), (None, None, "left lung")]:
        file = rl.read_labels(slicer("a.seg.nrrd", layers, segments))
        assert file.named_values == [(1, "heart", 0), (1, "left lung", 1)]
        assert file.names == {1: "heart + left lung"}
        np.testing.assert_array_equal(by_name("a.seg.nrrd"), np.array([0, 3, 2, 0])[VOLUME])


def test_labelmes_names_belong_to_its_mask_and_follow_a_remap():
    path = labelme("a_json", PICTURE, ["pond", "shed", "hedge row"])
    assert not rl.read_labels("a_json/img.png").names
    assert list(neighbours_of(files_under("."))) == [path]
    np.testing.assert_array_equal(by_name("a_json", YARD), np.array([0, 2, 1, 3])[PICTURE])
    rl.write_labels(made("out/label.png"), rl.RemapLabels({1: 5, 3: 2})(PICTURE), like=path)
    lines = ["_background_", "label_1", "shed + hedge row", "label_3", "label_4", "pond"]
    assert Path("out/label_names.txt").read_text().splitlines() == lines
    with pytest.warns(UserWarning, match="without the names of its values"):
        rl.write_labels(path, rl.read_labels(path, by_name=YARD))
    assert not Path("a_json/label_names.txt").exists()


def test_labelmes_names_for_a_whole_folder_must_start_with_its_background():
    Path(made("all/label_names.txt")).write_text("_background_\npond\n")
    assert rl.read_labels(png("all/1.png", PICTURE)).names[1] == "pond"
    Path("all/label_names.txt").write_text("pond\nshed\n")
    assert not rl.read_labels("all/1.png").names


@pytest.mark.parametrize(
    ("segments", "message"),
    [
        ([(0, 1, "heart"), (0, 2, "left lung")], r"label 3 has no name \(\d+ voxels\) in a.seg.nrrd"),
        ([(0, 1, "heart"), (0, 2, "heart"), (0, 3, "Segment_3")], "label 3 is named 'Segment_3', which is no class"),
        ([(0, 1, "haert")], r"(?s)chest has no class 'haert', which is named in a.seg.nrrd.*Did you mean 'heart'"),
    ],
)
def test_a_value_without_a_class_is_an_error(segments, message):
    with pytest.raises(rl.UnknownLabelError, match=message):
        by_name(slicer("a.seg.nrrd", VOLUME, segments))


def test_only_the_usual_ignore_value_needs_no_name():
    street = rl.get_convention("cityscapes")
    with pytest.raises(rl.UnknownLabelError, match="label 2 has no name"):  # which Cityscapes ignores
        by_name(slicer("a.seg.nrrd", VOLUME % 3, [(0, 1, "road")]), street)
    mask = labelme("a_json", np.array([0, 1, 255, 255])[PICTURE], ["dog"])
    np.testing.assert_array_equal(by_name(mask, "voc"), np.array([0, 12, 255, 255])[PICTURE])
    with pytest.raises(rl.LabelFileError, match="two names"):
        by_name(slicer("a.seg.nrrd", VOLUME % 2, [(0, 1, "road"), (0, 1, "car")]), street)


def test_real_slicer_files(real):
    for name in "Segmentation", "SegmentationOverlapping":
        path = real / "slicer-seg-nrrd" / f"{name}.seg.nrrd"
        data, header = nrrd.read(str(path))
        layers = data.reshape(-1, *data.shape[-3:])
        masks = {}
        for prefix in [key.removesuffix("Name") for key in header if key.endswith("_Name")]:
            masks[header[f"{prefix}Name"]] = layers[int(header[f"{prefix}Layer"])] == int(header[f"{prefix}LabelValue"])
        names = sorted(masks)
        table = from_names(["background", *names])
        expected = np.zeros(data.shape[-3:], np.uint8)
        for value, name in enumerate(names, 1):
            expected[masks[name]] = value
        rl.write_labels("out.nii.gz", rl.read_labels(path, by_name=table, overlap="last"))
        written = sitk.ReadImage("out.nii.gz")
        original = sitk.ReadImage(path)
        np.testing.assert_array_equal(sitk.GetArrayFromImage(written).T, expected)
        np.testing.assert_allclose(
            written.GetOrigin() + written.GetSpacing(), original.GetOrigin() + original.GetSpacing()
        )
    shared = np.count_nonzero(masks["overlapping sphere"] & masks["right lung"])
    with pytest.raises(rl.LabelError, match=f"'overlapping sphere' and 'right lung': {shared:,} voxels"):
        by_name(path, table)


# A file for each class.


def test_a_totalsegmentator_case():
    for value, name in enumerate(["liver", "vertebrae_L1", "spleen"], 1):
        nifti(f"s01/segmentations/{name}.nii.gz", value == VOLUME, names={1: "spleen", 5: "liver"})
    nifti("s01/ct.nii.gz", VOLUME)
    png("s01/segmentations/preview_total.png", PICTURE)
    Path("s01/segmentations/._liver.nii.gz").write_text("macOS")
    for given in "s01", Path("s01/segmentations"), Path("s01/segmentations").glob("[a-z]*.nii.gz"):
        file = rl.read_labels(given, by_name="totalsegmentator_v2")
        np.testing.assert_array_equal(file, np.array([0, 5, 31, 1], np.uint8)[VOLUME], strict=True)
        np.testing.assert_allclose(file.affine, AFFINE)
    assert [(value, name.lower()) for value, name in file.names.items()] == [
        (1, "spleen"),
        (5, "liver"),
        (31, "vertebrae_l1"),
    ]
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(file)), file)
    with pytest.raises(rl.LabelError, match="named after 'liver', but calls its only label 'spleen'"):
        by_name("s01/segmentations/liver.nii.gz", "totalsegmentator_v2")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["out.nii.gz", "out.seg.nrrd", "out.mha"])
@pytest.mark.parametrize("source", ["pieces", "segments"])
def test_a_merged_label_is_written_on_its_grid_and_without_the_old_names(name, source):
    if source == "pieces":
        path = chest_case()[0]
        file = rl.read_labels("s01", by_name=CHEST)
    else:
        path = NAMED_FILES["Slicer"]()
        file = rl.read_labels(path, by_name=CHEST)
    rl.write_labels(name, file)
    output = Output(
        file.shape,
        file.dtype,
        file.pieces(),
        file.memory_order,
        channels=False,
        span=(0, 3),
        x_first=True,
        like=file,
        is_remap=True,
        moves={1: 1, 2: 2},
    )
    assert write_file(Path("job", name), output, in_a_job=True).dropped == {}
    for written in name, f"job/{name}":
        image = sitk.ReadImage(written)
        original = sitk.ReadImage(path)
        np.testing.assert_array_equal(sitk.GetArrayFromImage(image).T, file)
        for part in "GetOrigin", "GetSpacing", "GetDirection":
            np.testing.assert_allclose(getattr(image, part)(), getattr(original, part)(), atol=1e-6)
        assert not rl.read_labels(written).names


@pytest.mark.parametrize("make", NAMED_FILES.values(), ids=NAMED_FILES)
def test_monai_checks_names_and_loads_by_them(make):
    sample = {"label": make()}
    with pytest.raises(rl.LabelError, match="label 1 is named 'left lung'"):
        LoadLabeld("label", CHEST.to_train())(sample)
    loaded = LoadLabeld("label", CHEST.to_train(), by_name=CHEST)(sample)["label"]
    stored = LoadLabeld("label", rl.RemapLabels({1: 2, 2: 1}))(sample)["label"]
    assert loaded.shape[0] == 1
    assert loaded.squeeze().tolist() == stored.squeeze().tolist()
    np.testing.assert_allclose(loaded.affine, stored.affine)


def test_monai_loads_a_file_for_each_class():
    pieces = [*chest_case(), nifti("s01/segmentations/heart.nii.gz", VOLUME >= 2)]
    with pytest.raises(rl.LabelError, match="'left lung' and 'heart'"):
        LoadLabeld("label", by_name=CHEST)({"label": "s01"})
    for given in "s01", pieces:
        loaded = LoadLabeld("label", CHEST.to_train(), by_name=CHEST, overlap="first")({"label": given})["label"]
        np.testing.assert_array_equal(loaded, VOLUME[None])
        np.testing.assert_allclose(loaded.affine, AFFINE)
    channels = LoadLabeld("label", by_name=CHEST, overlap="channels")({"label": "s01"})["label"]
    np.testing.assert_array_equal(channels, [VOLUME == 0, VOLUME == 1, VOLUME == 2, VOLUME >= 2])
    brush(1, "pond", PICTURE == 1)
    channels = LoadLabeld("label", by_name=YARD.keep("pond"), overlap="channels")({"label": "export"})["label"]
    np.testing.assert_array_equal(channels, [PICTURE.T != 1, PICTURE.T == 1])


def test_a_label_studio_export():
    soft = np.where(PICTURE == 1, 200, np.where(PICTURE == 2, 60, 0))
    first = [brush(1, "shed", soft), brush(1, "Hedge-Row", np.where(PICTURE == 2, 255, 0))]
    first += [brush(1, "shed", np.where(np.isin(PICTURE, [1, 3]), 255, 0), number=1)]
    np.testing.assert_array_equal(by_name("export", YARD), np.array([0, 1, 3, 1])[PICTURE])
    second = brush(2, "pond", np.where(PICTURE == 0, 255, 0))
    with pytest.raises(rl.LabelFileError, match="export holds 2 cases, and not one: task-1-annotation-11, task-2"):
        by_name("export", YARD)
    np.testing.assert_array_equal(by_name(second, YARD), np.where(PICTURE == 0, 2, 0))

    for legend in None, YARD:
        cases, others, _ = group_into_cases([*first, second], legend)
        assert [case.path for case in cases] == ["export/task-1-annotation-11", "export/task-2-annotation-12"]
        assert [file.name for file in cases[0].files] == ["Hedge-Row", "shed", "shed"]
        assert not others
    assert [merge(case, YARD).absent for case in cases] == [["pond"], ["shed", "hedge row"]]


def test_a_hyphen_in_label_studios_names():
    tagged = [brush(1, name, value == PICTURE, tag="my-brush") for value, name in [(1, "shed"), (2, "pond")]]
    np.testing.assert_array_equal(by_name(tagged, YARD), np.array([0, 1, 2, 0])[PICTURE])
    with pytest.raises(rl.UnknownLabelError, match="no class 'old-shed'"):
        by_name([brush(2, "old-shed", PICTURE == 1), brush(2, "pond", PICTURE == 2)], YARD)


def read_nifti(path):
    return nibabel.load(path).dataobj


@pytest.mark.parametrize(
    ("classes", "suffix", "save", "load"),
    [(3, ".nii", nifti, read_nifti), (12, ".npy", np.save, np.load), (12, ".nii", nifti, read_nifti)],
)
def test_overlaps_against_a_naive_count(classes, suffix, save, load):
    """Twelve classes overlap in more ways than a byte can number."""
    rng = np.random.default_rng(classes)
    masks = rng.random((classes, 9, 10, 11)) < 0.4
    names = [f"{letter} part" for letter in "kbxdafgzhijc"[:classes]]
    table = from_names(["background", *names])
    for name, mask in zip(names, masks, strict=True):
        save(made(f"case/{name}{suffix}"), mask)
    merged = merge(one_case("case", table), table)
    pairs = itertools.combinations(range(classes), 2)
    assert set(merged.overlaps) == {(names[a], names[b], np.count_nonzero(masks[a] & masks[b])) for a, b in pairs}
    with pytest.raises(rl.LabelError) as error:
        merged.label()
    assert all(f"{a!r} and {b!r}: {pixels:,} voxels" in str(error.value) for a, b, pixels in merged.overlaps)

    shuffled = rng.permutation(classes).tolist()
    listed = [names[index].upper() for index in shuffled]
    orders = [("first", range(classes)), ("last", range(classes)[::-1]), (listed, shuffled), (listed[:-1], shuffled)]
    for overlap, order in orders:
        expected = np.zeros(masks.shape[1:], np.uint8)
        for index in reversed(order):
            expected[masks[index]] = index + 1
        np.testing.assert_array_equal(merged.label(overlap), expected)
    a, b = sorted(shuffled[-2:])
    alone = np.count_nonzero(masks[a] & masks[b] & (masks.sum(axis=0) == 2))
    assert merged.unsettled(listed[:-2]) == [(names[a], names[b], alone)]
    with pytest.raises(rl.LabelError, match="classes overlap"):
        merged.label(listed[:-2])

    channels = np.stack([~masks.any(axis=0), *masks], axis=-1)
    np.testing.assert_array_equal(by_name("case", table, overlap="channels"), channels)
    rl.write_labels(f"out{suffix}", merged.label("channels"))
    np.testing.assert_array_equal(load(f"out{suffix}"), channels)


def test_pixels_that_no_class_claims():
    road = png("case/road.png", np.where(PICTURE == 1, 255, 0))
    car = png("case/car.png", np.where(PICTURE == 2, 255, 0))
    pieces = [road, car]
    street = rl.get_convention("cityscapes")
    np.testing.assert_array_equal(street.to_train()(by_name(pieces, street)), np.array([255, 0, 13, 255])[PICTURE])
    colors = {"car": (0, 0, 9), "background": (1, 1, 1), "road": (9, 0, 0)}
    expected = np.array([(1, 1, 1), (9, 0, 0), (0, 0, 9), (1, 1, 1)])[PICTURE]
    rl.write_labels("out.png", rl.read_labels(pieces, by_name=from_colors(colors)))
    np.testing.assert_array_equal(Image.open("out.png"), expected)
    with pytest.raises(rl.UnknownLabelError, match=r"(?s)\d+ pixels belong to no class in case.*named 'background'"):
        by_name(pieces, from_names(["road", "car"]))


def test_no_data_does_not_become_a_class():
    ignoring = from_names([*YARD.class_names, "ignore"])
    pieces = [geotiff("case/shed.tif", np.array([0, 1, 9, 9])[PICTURE], nodata=9)]
    pieces.append(geotiff("case/pond.tif", PICTURE == 2, nodata=0))
    rl.write_labels("out.tif", rl.read_labels(pieces, by_name=ignoring))
    with rasterio.open("out.tif") as written:
        assert (written.crs, written.transform, written.nodata) == ("EPSG:32616", TRANSFORM, None)
        np.testing.assert_array_equal(written.read(1), np.array([0, 1, 2, 4])[PICTURE])
    named = geotiff("a.tif", PICTURE, categories("pond", "shed", "background"), nodata=3)
    np.testing.assert_array_equal(by_name(named, ignoring), np.array([2, 1, 0, 4])[PICTURE])
    for given in pieces, named:
        with pytest.raises(rl.UnknownLabelError, match="are no-data"):
            by_name(given, YARD)


@pytest.mark.parametrize(
    ("add", "message"),
    [
        (lambda: nifti("case/heart.nii", VOLUME[1:] == 3), r"different grids: its shape is \(4, 6, 7\)"),
        (lambda: nifti("case/heart.nii", VOLUME == 3, AFFINE * [-1, 1, 1, 1]), "different grids: its orientation"),
        (lambda: nifti("case/heart.nii", VOLUME == 3, AFFINE + np.eye(4, k=3)), "different grids: its origin"),
        (lambda: np.save("case/heart.npy", VOLUME == 3), "different grids"),
        (lambda: nifti("case/heart.nii", VOLUME), "the file of 'heart' holds 0, 1, 2, 3, .* in case/heart.nii"),
        (lambda: nifti("case/heart.nii", (VOLUME == 3) * 0.5), "holds 0, 0.5"),
        (lambda: nifti("case/heart.nii", np.where(VOLUME == 3, np.nan, 0)), "holds 0, nan"),
        (lambda: nifti("case/heart.nii", -(VOLUME == 3).astype(np.int16)), "holds -1, 0"),
        (lambda: nifti("case/liver.nii", VOLUME == 3), "no class 'liver', which is named in case/liver.nii"),
        (lambda: nifti("case/left-lung.nii", VOLUME == 2), "two files of 'left lung'"),
        (lambda: os.truncate("case/left_lung.nii.gz", 120), "cannot read case/left_lung.nii.gz: it is damaged"),
    ],
)
def test_pieces_that_do_not_make_one_label(add, message):
    chest_case("case")
    add()
    with pytest.raises(rl.LabelError, match=message):
        by_name("case", overlap="first")


def test_mistakes_in_asking():
    pieces = chest_case()
    with pytest.raises(ValueError, match="overlap must be"):
        by_name(pieces, overlap="heart")
    with pytest.raises(rl.LabelError, match="no class 'lung', which is named in overlap"):
        by_name(pieces, overlap=["lung"])
    with pytest.raises(rl.LabelError, match="does not name its values"):
        by_name(nifti("case_01.nii", VOLUME))
    with pytest.raises(TypeError, match="by_name"):
        rl.read_labels(pieces)
    with pytest.raises(rl.LabelFileError, match=r"folder.* pass by_name"):
        rl.read_labels("s01")
    with pytest.raises(rl.LabelError, match=r"(?s)no class 'Right-Lung'.*nor has it 'left_lung'"):
        by_name(pieces, YARD)
    with pytest.raises(rl.LabelShapeError, match="is in colour"):
        by_name(png("heart.png", np.dstack([PICTURE == 1] * 2 + [PICTURE == 2])))
    with pytest.raises(rl.LabelFileError, match="PNG cannot hold a channel for each class"):
        rl.write_labels("a.png", rl.read_labels(png("heart.png", PICTURE == 1), by_name=CHEST, overlap="channels"))
    for name in "ab":
        slicer(f"cases/{name}.seg.nrrd", VOLUME == 1, [(0, 1, "heart")])
    with pytest.raises(rl.LabelFileError, match="two files of 'heart'"):
        by_name("cases")


def test_memory_stays_near_the_output():
    mask = np.zeros((200, 200, 200), np.uint8, order="F")
    for value, name in enumerate(CHEST.class_names[1:]):
        mask[:] = 0
        mask[..., 40 * value : 40 * value + 60] = 1
        nifti(f"case/{name}.nii", mask)
    tracemalloc.start()
    try:
        label = by_name("case", overlap="last")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert label[0, 0, ::20].tolist() == [1, 1, 2, 2, 3, 3, 3, 0, 0, 0]
    assert peak < 2 * label.nbytes + 20e6


def test_which_folders_are_cases():
    for case in "s01", "s02":
        nifti(f"data/{case}/ct.nii.gz", VOLUME)
        for name in "liver", "aorta", "rib_left_1":
            nifti(f"data/{case}/segmentations/{name}.nii.gz", VOLUME == 1)
    for legend in None, rl.get_convention("btcv"), YARD:
        cases, others, _ = group_into_cases(files_under("data"), legend)
        assert [(case.path, len(case.files), case.extension) for case in cases] == [
            (f"data/{case}/segmentations", 3, ".nii.gz") for case in ("s01", "s02")
        ]
        assert others == ["data/s01/ct.nii.gz", "data/s02/ct.nii.gz"]


def cases_among(*paths, mask=PICTURE == 1, legend=None, confirm=True):
    return len(group_into_cases([png(path, mask) for path in paths], legend, confirm=confirm).cases)


def test_a_case_needs_binary_masks_that_are_named_like_classes():
    assert cases_among("a/gnome.png", "a/gazebo.png", "b/gnome.png", "b/gazebo.png") == 2
    assert cases_among("a/shed.png", "a/image.png", legend=YARD) == 1
    assert cases_among("a/gnome.png", "a/gazebo.png") == 0
    assert cases_among("a/mask.png", "a/pred.png", "b/mask.png", "b/pred.png") == 0
    assert cases_among("a/rater1.png", "a/rater2.png", "b/rater1.png", "b/rater2.png") == 0
    assert cases_among("a/shed.png", "a/pond.png", mask=PICTURE, legend=YARD) == 0
    teeth = from_names(["background", "11", "12"])
    assert [cases_among("a/11.png", "a/12.png", legend=teeth, confirm=asks) for asks in (True, False)] == [0, 1]


def test_a_labelme_folder_is_one_label_and_no_case():
    labelme("one_json", PICTURE, ["shed"])
    cases, others, skipped = group_into_cases(files_under("one_json"))
    assert (cases, others, len(skipped)) == ([], ["one_json/label.png"], 2)
    assert open_labels(others[0]).names
