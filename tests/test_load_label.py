"""LoadLabeld beside MONAI's own LoadImaged."""

import pickle
import subprocess
import sys
import tracemalloc

import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
import torch
from label_files import picture
from monai import transforms as mt
from monai.bundle import ConfigParser
from monai.data import CacheDataset, DataLoader, Dataset, PersistentDataset, decollate_batch, set_track_meta
from monai.data.utils import pickle_hashing
from PIL import Image

import remaplabels as rl
from remaplabels.monai import LabelTransformd, LoadLabeld
from remaplabels.synthetic import write_brats_folder

VOLUME = np.random.default_rng(0).choice(np.uint8([0, 1, 2, 4]), (70, 9, 5))
PLANE = VOLUME[..., 0]
LARGE_VOLUME = np.tile(VOLUME, (3, 20, 7))  # It is read in several pieces.
COLORS = np.stack([PLANE, PLANE * 2, PLANE * 3], axis=-1)
AFFINE = np.array([[0, -2, 0, 10], [1.5, 0, 0, -20], [0, 0, 3, 30], [0, 0, 0, 1]])
BRATS = rl.get_convention("brats2021")
FIRST_ROW_AT_THE_BOTTOM = (274, "H", 1, 4, True)  # TIFF's orientation tag, as tifffile takes it


def nifti(array, image_class=nibabel.Nifti1Image, endianness=None):
    def write(path):
        header = image_class.header_class(endianness=endianness)
        nibabel.save(image_class(array, AFFINE, header, dtype=array.dtype), path)

    return write


def write_nifti(path, array):
    nifti(array)(path)
    return path


def nifti_whose_sform_disagrees_with_its_spacing(path):
    image = nibabel.Nifti1Image(VOLUME, AFFINE)
    image.header.set_sform(np.diag([7, 7, 7, 1]))
    nibabel.save(nibabel.Nifti1Image(VOLUME, None, image.header), path)


def nifti_with_no_affine(path):
    nibabel.save(nibabel.Nifti1Image(VOLUME, None), path)


def itk(array):
    def write(path):
        image = sitk.GetImageFromArray(array, isVector=False)
        dims = image.GetDimension()
        image.SetSpacing([1.5, 2, 3][:dims])
        image.SetOrigin([10, -20, 30][:dims])
        image.SetDirection(np.array([[0, -1, 0], [1, 0, 0], [0, 0, 1.0]])[:dims, :dims].ravel())
        sitk.WriteImage(image, path)

    return write


def nrrd_in(space):
    header = {"space": space, "space directions": AFFINE[:3, :3].T, "space origin": AFFINE[:3, 3]}
    return lambda path: nrrd.write(str(path), VOLUME, header)


# The name of each file, and a function that writes it to a path.
FILES = {
    "plain.nii.gz": nifti(VOLUME),
    "float.nii": nifti(VOLUME.astype(np.float32)),
    "big_endian.nii": nifti(VOLUME.astype(np.int16), endianness=">"),
    "second.nii.gz": nifti(VOLUME, nibabel.Nifti2Image),
    "plane.nii.gz": nifti(PLANE),
    "one_slice.nii.gz": nifti(VOLUME[..., :1]),
    "one_time.nii.gz": nifti(VOLUME[..., None]),
    "channels.nii.gz": nifti(np.stack([VOLUME, VOLUME[::-1]], axis=-1)),
    "many_pieces.nii.gz": nifti(LARGE_VOLUME),
    "sform.nii.gz": nifti_whose_sform_disagrees_with_its_spacing,
    "no_affine.nii.gz": nifti_with_no_affine,
    "itk.nii.gz": itk(VOLUME),
    "volume.mha": itk(VOLUME),
    "plane.mha": itk(PLANE),
    "volume.mhd": itk(VOLUME),
    "itk.nrrd": itk(VOLUME),
    "plane.nrrd": itk(PLANE),
    "ras.nrrd": nrrd_in("right-anterior-superior"),
    "lps.nrrd": nrrd_in("left-posterior-superior"),
    "ras.nhdr": nrrd_in("right-anterior-superior"),
    "las.nhdr": nrrd_in("left-anterior-superior"),
    "nowhere.nhdr": lambda path: nrrd.write(str(path), VOLUME),
    "series.nhdr": lambda path: sitk.WriteImage(sitk.GetImageFromArray(np.stack([VOLUME] * 2), False), path),
    "pair.hdr": nifti(VOLUME, nibabel.Nifti1Pair),
    "plane.hdr": nifti(PLANE, nibabel.Nifti1Pair),
    "nowhere.hdr": lambda path: nibabel.save(nibabel.Nifti1Pair(VOLUME, None), path),
    "analyze.hdr": lambda path: nibabel.save(nibabel.AnalyzeImage(VOLUME[..., None], np.diag([2, 3, 4, 1])), path),
    "one.npz": lambda path: np.savez(path, VOLUME),
    "hyperstack.tif": lambda path: tifffile.imwrite(path, np.stack([VOLUME.T] * 2), imagej=True),
    "one_page.tif": lambda path: tifffile.imwrite(path, VOLUME.T[:1]),
    "mirrored.tif": lambda path: tifffile.imwrite(path, PLANE, extratags=[FIRST_ROW_AT_THE_BOTTOM]),
    "volume.npy": lambda path: np.save(path, VOLUME),
    "fortran.npy": lambda path: np.save(path, np.asfortranarray(VOLUME)),
    "colors.npy": lambda path: np.save(path, COLORS),
    "grey.png": picture(PLANE),
    "deep.png": picture(PLANE.astype(np.uint16)),
    "colors.png": picture(COLORS),
    "grey.bmp": picture(PLANE),
    "grey.jpg": picture(np.full_like(PLANE, 4)),
    "pillow.tif": picture(PLANE),
    "inches.tif": picture(PLANE, dpi=(300, 150)),
    "colors.tif": picture(COLORS),
    "centimetres.tif": lambda path: tifffile.imwrite(path, PLANE, resolution=(4, 5), resolutionunit="CENTIMETER"),
    "stack.tif": lambda path: tifffile.imwrite(path, VOLUME.T, photometric="minisblack"),
}


def load_label(path, chain=None):
    return LoadLabeld("label", chain)({"label": path})["label"]


def assert_alike(ours, theirs):
    assert ours.shape == theirs.shape
    assert type(ours) is type(theirs)
    np.testing.assert_array_equal(ours, theirs)
    assert getattr(ours, "spatial_ndim", None) == getattr(theirs, "spatial_ndim", None)
    np.testing.assert_allclose(ours.affine, theirs.affine, atol=1e-9)
    for key in "filename_or_obj", "spatial_shape", "original_channel_dim":
        np.testing.assert_equal(ours.meta[key], theirs.meta[key], err_msg=key)
    assert ours.meta["space"] == theirs.meta.get("space", "RAS")
    np.testing.assert_allclose(ours.meta.get("original_affine", 0), theirs.meta.get("original_affine", 0), atol=1e-9)


@pytest.mark.parametrize("name", FILES)
def test_it_gives_what_monai_does_but_integers(name, tmp_path):
    path = tmp_path / name
    FILES[name](path)
    theirs = mt.LoadImaged("label", ensure_channel_first=True)({"label": path})

    ours = load_label(path)

    assert_alike(ours, theirs["label"])
    assert ours.dtype == torch.int64
    for chain in rl.RemapLabels({4: 300, 1: 2}), rl.Compose([rl.RemapLabels({4: 3}), rl.OneHotLabels(13)]):
        assert_alike(load_label(path, chain), LabelTransformd("label", chain)(theirs)["label"])


def test_real_files_load_as_monai_loads_them(real):
    paths = [
        *real.glob("*/*.nii.gz"),
        *real.glob("*/*.mha"),
        real / "pyradiomics-nrrd/breast1_label.nrrd",
        real / "slicer-seg-nrrd/Segmentation.seg.nrrd",
        *real.glob("cityscapes/*"),
        *real.glob("pascal-voc/*"),
        real / "dsb2018-nuclei/mask2d.tif",
    ]
    for path in paths:
        is_a_scan = "FLAIR" in path.name or "T1GD" in path.name
        if not is_a_scan:
            theirs = mt.LoadImage(ensure_channel_first=True)(path)
            assert_alike(load_label(path), theirs.round())


def test_large_ids_and_files_of_different_dtypes_survive_a_batch(tmp_path):
    small_ids = write_nifti(tmp_path / "a.nii.gz", VOLUME)
    large_ids = write_nifti(tmp_path / "b.nii.gz", np.full_like(VOLUME, 2**32 + 1, np.uint64))
    data = Dataset([{"label": small_ids}, {"label": large_ids}], LoadLabeld("label"))

    batch = next(iter(DataLoader(data, batch_size=2, num_workers=1)))

    assert batch["label"].unique().tolist() == [0, 1, 2, 4, 2**32 + 1]


@pytest.mark.parametrize("suffix", [".png", ".tif", ".gif"])
def test_a_palette_gives_indices_unless_the_chain_reads_colours(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    palette = [(0, 0, 0), (9, 0, 0), (0, 9, 0), (1, 1, 1), (0, 0, 9)]
    image = Image.fromarray(PLANE)
    image.putpalette(np.ravel(palette).tolist())
    image.save(path, optimize=False)

    assert load_label(path).tolist() == [PLANE.T.tolist()]
    assert load_label(path, rl.RGBToClassIndex(palette[::-1])).tolist() == [(4 - PLANE.T).tolist()]


def test_grey_with_alpha_keeps_its_channels_unless_the_chain_reads_them(tmp_path):
    path = tmp_path / "a.png"
    bits = PLANE // 4
    Image.fromarray(bits * 255).convert("LA").save(path)

    assert_alike(load_label(path), mt.LoadImage(ensure_channel_first=True)(path))
    assert load_label(path, rl.get_convention("binary255").to_train()).tolist() == [bits.T.tolist()]


def test_regions_from_the_channels_of_one_file(tmp_path):
    regions = BRATS.to_regions()(LARGE_VOLUME)
    path = write_nifti(tmp_path / "all.nii.gz", np.moveaxis(regions, 0, -1))

    np.testing.assert_array_equal(load_label(path, BRATS.from_regions()), LARGE_VOLUME[None])


@pytest.fixture
def region_files(tmp_path):
    regions = BRATS.to_regions()(LARGE_VOLUME)
    return [write_nifti(tmp_path / f"{index}.nii.gz", region) for index, region in enumerate(regions)]


def test_regions_from_a_file_each(region_files):
    np.testing.assert_array_equal(load_label(region_files, BRATS.from_regions()), LARGE_VOLUME[None])


def test_files_on_different_grids_are_refused(region_files):
    itk(LARGE_VOLUME.T)(region_files[2])

    with pytest.raises(rl.LabelFileError, match=r"2\.nii\.gz and .* different grids"):
        load_label(region_files, BRATS.from_regions())


def test_a_plain_function_is_given_a_metatensor(tmp_path):
    path = write_nifti(tmp_path / "a.nii.gz", VOLUME)
    remap = rl.RemapLabels({4: 3})
    steps = [mt.Flip(0), remap, lambda label: label + 1, rl.CastLabelDtype("uint8")]

    for chain in steps, [remap, *steps]:
        label = load_label(path, chain)
        np.testing.assert_array_equal(label[0], np.minimum(VOLUME[::-1], 3) + 1)
        assert label.dtype == torch.uint8
        assert len(label.applied_operations) == 1


def with_two_voxels_of(value):
    """A volume in which the two lie far enough apart to be read in different pieces."""
    label = np.zeros((200, 200, 40), np.float32)
    label[5, 6, 30] = value
    label[7, 8, 1] = value
    return label


def test_an_error_counts_the_whole_file_and_names_it(tmp_path):
    path = write_nifti(tmp_path / "a.nii.gz", with_two_voxels_of(3))

    with pytest.raises(RuntimeError) as caught:
        mt.Compose([LoadLabeld("label", BRATS.to_train())])({"label": path})

    assert f"(2 voxels, first at (0, 5, 6, 30)) in {path}\n  step 1 of 2: " in str(caught.value)


def test_a_fraction_is_refused_without_a_chain(tmp_path):
    path = write_nifti(tmp_path / "a.nii.gz", with_two_voxels_of(1.5))

    with pytest.raises(rl.LabelFractionError, match=r"value 1\.5 is not a whole number"):
        load_label(path)


def test_a_truncated_file_is_named(tmp_path):
    path = write_nifti(tmp_path / "a.nii.gz", with_two_voxels_of(3))
    path.write_bytes(path.read_bytes()[:-9])

    with pytest.raises(rl.LabelFileError, match=r"cannot read .*a\.nii\.gz: it is damaged or truncated"):
        load_label(path)


def test_a_label_that_is_already_loaded_is_refused():
    with pytest.raises(TypeError, match="out of LoadImaged"):
        LoadLabeld("label")({"label": with_two_voxels_of(3)})


def test_the_stored_volume_is_never_whole_in_memory(tmp_path):
    path = write_nifti(tmp_path / "a.nii.gz", np.ones((256, 256, 128), np.float32))
    load = LoadLabeld("label", BRATS.to_train("uint8"))
    load({"label": path})  # This compiles the kernel.

    tracemalloc.start()
    label = load({"label": path})["label"]
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert label.all()
    assert peak < label.numel() + 8e6  # The file holds 33 MB.


def test_caches_outlive_the_file_and_loading_does_not_change_their_key(tmp_path):
    path = write_nifti(tmp_path / "a.nii.gz", VOLUME)
    load = LoadLabeld("label", rl.RemapLabels({1: 2, 2: 1}))
    before = pickle.dumps(load)
    cached = CacheDataset([{"label": path}], mt.Compose([load]), progress=False)
    stored = PersistentDataset([{"label": path}], mt.Compose([load]), tmp_path / "cache", hash_transform=pickle_hashing)
    stored[0]  # This fills the cache.

    path.unlink()

    for data in cached, stored:
        np.testing.assert_array_equal(data[0]["label"][0], np.array([0, 2, 1, 3, 4])[VOLUME])
    assert pickle.dumps(load) == before


def test_a_prediction_is_inverted_and_saved_on_the_labels_own_grid(tmp_path):
    path = write_nifti(tmp_path / "case.nii.gz", VOLUME)
    steps = mt.Compose(
        [
            LoadLabeld("label", BRATS.to_train()),
            mt.Orientationd("label", "RAS"),
            mt.SpatialPadd("label", (80, 80, 8)),
        ]
    )
    batch = next(iter(DataLoader(Dataset([{"label": path}], steps))))
    (sample,) = decollate_batch(batch)
    back = mt.Compose(
        [
            mt.Invertd("pred", steps, orig_keys="label"),
            LabelTransformd("pred", BRATS.from_train()),
            mt.SaveImaged("pred", output_dir=tmp_path / "out", separate_folder=False, resample=False, print_log=False),
        ]
    )

    back({**sample, "pred": sample["label"].clone()})

    saved = nibabel.load(tmp_path / "out/case_trans.nii.gz")
    np.testing.assert_array_equal(saved.get_fdata(), VOLUME)
    np.testing.assert_allclose(saved.affine, AFFINE)


def loader_from_a_bundle():
    config = {
        "imports": ["$import remaplabels"],
        "load": {
            "_target_": "remaplabels.monai.LoadLabeld",
            "keys": ["label", "absent"],
            "transform": "$remaplabels.get_convention('brats2021').to_train()",
            "allow_missing_keys": True,
        },
    }
    return ConfigParser(config).get_parsed_content("load")


def test_a_bundle_builds_the_loader(tmp_path):
    path = write_nifti(tmp_path / "a.nii.gz", VOLUME)

    assert loader_from_a_bundle()({"label": str(path)})["label"].unique().tolist() == [0, 1, 2, 3]


def test_without_metadata_it_gives_a_plain_tensor(tmp_path):
    path = write_nifti(tmp_path / "a.nii.gz", VOLUME)
    load = loader_from_a_bundle()

    set_track_meta(False)
    try:
        assert type(load({"label": path})["label"]) is torch.Tensor
    finally:
        set_track_meta(True)


TRAINING = """
import sys, torch, monai, remaplabels as rl
from remaplabels.engine import numpy_pass
from remaplabels.monai import LoadLabeld

numpy_pass.run = None  # so that only a compiled kernel can serve, in a worker too

if __name__ == "__main__":
    context, image, label = sys.argv[1:]
    steps = monai.transforms.Compose([
        monai.transforms.LoadImaged("image", ensure_channel_first=True),
        LoadLabeld("label", rl.get_convention("brats2021").to_train()),
        monai.transforms.CropForegroundd(["image", "label"], "label"),
    ])
    data = monai.data.Dataset([{"image": image, "label": label}] * 2, steps)
    for batch in monai.data.DataLoader(data, num_workers=1, multiprocessing_context=context):
        assert torch.equal(batch["label"].affine, batch["image"].affine)
        logits = torch.nn.Conv3d(1, 4, 1)(batch["image"] / 1000)
        loss = monai.losses.DiceCELoss(to_onehot_y=True, softmax=True)(logits, batch["label"])
        loss.backward()
        print(bool(loss.isfinite()), batch["label"].unique().tolist(), int((batch["label"] == 3).sum()))
"""


@pytest.mark.parametrize("context", ["fork", "spawn", "forkserver"])
@pytest.mark.parametrize("source", ["generated", "real"])
def test_from_the_file_to_the_loss_on_the_kernel_from_the_first_sample(source, context, request, tmp_path):
    if source == "real":
        stem = request.getfixturevalue("real") / "upenn-gbm/UPENN-GBM-00003_11"
        image = f"{stem}_T1GD.nii.gz"
        label = f"{stem}_segm.nii.gz"
    else:
        write_brats_folder(tmp_path, cases=1, old=[0])
        image = tmp_path / "BraTS20_000/BraTS20_000_t1c.nii.gz"
        label = tmp_path / "BraTS20_000/BraTS20_000_seg.nii.gz"
    script = tmp_path / "train.py"
    script.write_text(TRAINING)

    process = subprocess.run([sys.executable, script, context, image, label], capture_output=True, text=True)

    enhancing = np.count_nonzero(nibabel.load(label).get_fdata() == 4)
    assert process.stdout == f"True [0, 1, 2, 3] {enhancing}\n" * 2, process.stderr
