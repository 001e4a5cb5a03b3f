"""Converting label files, with ``convert`` and with the command of that name."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
import tracemalloc
from pathlib import Path

import nibabel
import numpy as np
import pytest
import rasterio
import tifffile
from distributed import Client, LocalCluster
from PIL import Image

import remaplabels as rl
from remaplabels.cli.main import main
from remaplabels.formats.tiff import writer
from remaplabels.synthetic import brain, town, write_brats_folder

LABEL = np.uint8([0, 1, 2, 4])[brain(0, (40, 30, 3))[1]]


@pytest.fixture(autouse=True)
def folder_of_sources(in_a_folder):
    os.mkdir("src")


def convert(words):
    return main(["convert", *words.split()])


def tree(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def read(path):
    return np.asarray(rl.read_labels(path))


def test_the_scans_of_a_brats_folder_are_refused_and_no_source_changes(capsys):
    write_brats_folder("src", 2, old=[1])
    before = tree("src")
    assert convert("src dst --map 4:3") == 1
    assert "an image or scan among the labels (4)" in capsys.readouterr().out
    assert sorted(tree("dst")) == sorted(name for name in before if "seg" in name)
    assert tree("src") == before
    np.testing.assert_array_equal(read("dst/BraTS20_001/BraTS20_001_seg.nii.gz"), brain(1)[1])
    report = rl.convert("src", "strict", from_="brats2021", to="msd_task01_brain")
    assert [(f.kind, "GLI" in f.file) for f in report.findings] == [("edition", True)]
    assert len(tree("strict")) == 1


@pytest.mark.parametrize("extension", [".nii.gz", ".nii", ".mgz", ".nrrd", ".mha", ".npy", ".tif"])
def test_each_format_keeps_its_geometry_and_a_rerun_trusts_only_its_own_output(extension):
    nibabel.save(nibabel.Nifti1Image(LABEL, np.diag([2, 2, 5, 1])), "like.nii")
    source = f"src/a{extension}"
    if extension in (".tif", ".npy"):
        rl.write_labels(source, LABEL.T)
    else:
        rl.write_labels(source, LABEL, like="like.nii")
    label = LABEL
    if extension in (".tif", ".npy", ".mha"):  # These are read with their axes reversed.
        label = LABEL.T
    assert convert("src dst --map 4:3 --dry-run") == 0
    assert not os.path.exists("dst")
    assert convert("src dst --map 4:3") == 0
    np.testing.assert_array_equal(rl.read_labels(f"dst/a{extension}").affine, rl.read_labels(source).affine)
    assert "1 were there already" in str(rl.convert("src", "dst", from_="brats2021", to="train"))
    assert convert("src dst --map 4:9") == 1
    np.testing.assert_array_equal(read(f"dst/a{extension}"), np.minimum(label, 3))
    assert convert("src dst --map 4:300 --overwrite") == 0
    assert read(f"dst/a{extension}").max() == 300


@pytest.mark.parametrize("dst", ["src", "src/out", ".", "link", "inner"])
def test_a_destination_that_overlaps_the_source_exits_2(dst):
    rl.write_labels("src/sub/a.npy", LABEL)
    os.symlink("src", "link")
    os.mkdir("inner")
    os.symlink("../src/sub", "inner/sub")
    before = tree("src")
    assert convert(f"src {dst} --map 4:3 --overwrite") == 2
    assert tree("src") == before


def test_a_source_that_is_a_link_into_the_destination_exits_2():
    rl.write_labels("dst/a.npy", LABEL)
    os.symlink("../dst/a.npy", "src/a.npy")
    assert convert("src dst --map 4:3 --overwrite") == 2
    assert read("src/a.npy").max() == 4


def test_jpeg_becomes_png_and_two_sources_cannot_share_it():
    mask = town(0)[1]
    for name in "a.jpg", "b.jpg", "b.png":
        Image.fromarray(mask).save(f"src/{name}", quality=95)
    Image.fromarray(town(0)[0]).save("src/photo.jpg")
    report = rl.convert("src", "dst", from_="kvasir", to="train")
    assert [(f.file, f.kind) for f in report.findings] == [
        ("src/photo.jpg", "scan"),
        ("src/b.jpg", "conflict"),
        ("src/b.png", "conflict"),
    ]
    assert list(tree("dst")) == ["a.png"]
    np.testing.assert_array_equal(read("dst/a.png"), mask[..., 0] // 255)


def test_indices_become_colours_and_ids_and_a_stray_colour_goes_to_the_nearest():
    rl.write_labels("src/a.png", np.uint8([[0, 13, 255]] * 2))
    assert convert("src color --from cityscapes_trainids --to cityscapes_color") == 0
    assert convert("color ids --from cityscapes_color --to cityscapes") == 0
    assert read("ids/a.png")[0].tolist() == [7, 26, 0]
    assert convert("src back --from train --to cityscapes") == 0
    assert tree("back") == tree("ids")
    rl.write_labels("color/a.png", read("color/a.png") + np.uint8(1))
    assert convert("color near --from cityscapes_color --to train") == 1
    assert convert("color near --from cityscapes_color --to train --unmapped nearest") == 0
    assert read("near/a.png")[0].tolist() == [0, 13, 255]


def test_a_class_that_the_target_lacks_is_refused_and_an_emptied_mask_is_reported():
    rl.write_labels("b.nii", LABEL // 4 * 4)
    assert convert("b.nii b/out.nii --from brats2024 --to brats2023") == 1
    report = rl.convert("b.nii", "b/out.nii", from_="brats2024", to="brats2023", missing="background")
    assert [f.kind for f in report.findings] == ["emptied"]
    assert not read("b/out.nii").any()


def bands(*values, dtype="uint8"):
    return np.tile(np.array(values, dtype).repeat(8), (16, 1))


def test_a_mapping_that_would_join_two_classes_writes_nothing():
    rl.write_labels("src/a.png", bands(0, 2, 4))
    rl.write_labels("src/b.png", bands(0, 3, 4))
    report = rl.convert("src", "dst", mapping={4: 3})
    assert [(f.file, f.kind) for f in report.findings] == [("src/b.png", "joined")]
    assert not os.path.exists("dst")
    assert convert("src dst --map 4:3,3:3") == convert("src swapped --map 4:3,3:4") == 0
    assert read("dst/b.png")[0, ::8].tolist() == [0, 3, 3]
    assert read("swapped/b.png")[0, ::8].tolist() == [0, 4, 3]


def test_missing_takes_a_default_and_its_advice_is_spelt_for_the_command(capsys):
    rl.write_labels("src/a.npy", bands(0, 1, 2))
    assert convert("src dst --from lits --to btcv") == 1
    out = capsys.readouterr().out
    assert "--missing background:ignore" in out
    assert "missing=" not in out
    assert convert("src dst --from lits --to btcv --missing liver:spleen,ignore") == 0
    assert read("dst/a.npy")[0, ::8].tolist() == [255, 1, 6]


def test_a_class_order_is_followed_or_refused():
    rl.write_labels("src/a.npy", bands(0, 1, 2, 4))
    assert convert("src dst --from brats2021 --to brats2023:nnunet") == 0
    assert convert("src same --from brats2021:nnunet --to train") == 0
    assert read("dst/a.npy")[0, ::8].tolist() == [0, 2, 1, 3]
    assert tree("dst") == tree("same")
    assert convert("dst back --from brats2023:nnunet --to brats2021") == 2


COLORS = np.uint8([label.color for label in rl.get_convention("cityscapes_color").labels[3:6]])


@pytest.mark.parametrize(
    ("name", "label", "words", "kind"),
    [
        ("a.png", bands(0, 1, 255), "--from binary255 --to train", "two_foregrounds"),
        ("a.jpg", bands(0, 1), "--from lits --to train", "lossy"),
        ("a.npy", rl.OneHotLabels(3)(bands(0, 1, 2)), "--map 1:2", "layers"),
        ("a.png", COLORS[bands(0, 1, 2)][..., ::-1], "--from cityscapes_color --to train --unmapped nearest", "bgr"),
        ("a.png", bands(7, 26001, dtype="uint16"), "--from cityscapes --to train --unmapped ignore", "instance_ids"),
        ("a.png", bands(0, 13, 255), "--from cityscapes --to train --unmapped ignore", "applied_twice"),
        ("a.png", bands(0, 1, 7), "--map 1:2 --num-classes 3", "undeclared"),
    ],
)
def test_what_check_calls_an_error_is_not_written(name, label, words, kind):
    if name.endswith(".npy"):
        np.save(f"src/{name}", label)
    else:
        Image.fromarray(label).save(f"src/{name}")
    assert convert(f"src dst {words} --json report.json") == 1
    assert not os.path.exists("dst")
    assert [finding["kind"] for finding in json.loads(Path("report.json").read_text())["findings"]] == [kind]


@pytest.mark.parametrize(
    ("label", "words", "expected"),
    [
        (bands(0, 0.98, 2.02, dtype="float32"), "--tolerance 0.03", [0, 1, 2]),
        (bands(0, 0.98, 4.02, dtype="float32"), "--tolerance 0.03 --from brats2021 --to train", [0, 1, 3]),
        (bands(0, 0.98, 3.02, dtype="float32"), "--tolerance 0.03 --from train --to brats2021", [0, 1, 4]),
        (bands(0, 0.2, 0.7, dtype="float32"), "--threshold 0.5", [0, 0, 1]),
        (np.stack([bands(3, 127, 250)] * 3, -1), "--threshold 128 --map 1:255", [0, 0, 255]),
        (np.stack([bands(0, 1, 2)] * 4, -1), "--alpha ignore", [0, 1, 2]),
        (bands(0, 4, 255), "--from brats2021 --to train --ignore-index 255", [0, 3, 255]),
        (bands(0, 7, 26), "--from cityscapes --to train --ignore-index=-100", [-100, 0, 13]),
        (bands(-1, 0, 13, dtype="int16"), "--from train --to cityscapes --ignore-index=-1", [0, 7, 26]),
        (COLORS[bands(0, 1, 2)][..., ::-1], "--from cityscapes_color --to train --order bgr", [0, 1, 255]),
    ],
)
def test_the_options_that_mend_a_fault(label, words, expected):
    photometric = "minisblack"
    if label.ndim == 3:
        photometric = "rgb"
    tifffile.imwrite("src/a.tif", label, photometric=photometric)
    assert convert(f"src dst {words}") == 0
    assert tifffile.imread("dst/a.tif")[0, ::8].tolist() == expected


def test_links_make_a_whole_dataset_that_can_be_moved_and_never_replace_a_file():
    write_brats_folder("src", 2, old=[0, 1])
    Path("src/dataset.json").write_text("{}")
    os.symlink("BraTS20_001", "src/latest")
    before = tree("src")
    assert convert("src dst --map 4:3 --link --dry-run") == 0
    assert not os.path.exists("dst")
    assert convert("src dst --map 4:3 --link") == convert("src dst --map 4:3 --link") == 0
    os.mkdir("moved")
    for name in "src", "dst":
        os.rename(name, f"moved/{name}")
    after = tree("moved/dst")
    assert after.keys() == before.keys()
    changed = [name for name in after if after[name] != before[name]]
    assert changed == [name for name in after if "seg" in name]
    assert read("moved/dst/latest/BraTS20_001_seg.nii.gz").max() == 3
    os.unlink("moved/dst/dataset.json")
    Path("moved/dst/dataset.json").write_text("mine")
    assert convert("moved/src moved/dst --map 4:3 --link --overwrite") == 1
    assert Path("moved/dst/dataset.json").read_text() == "mine"
    assert tree("moved/src") == before


def test_a_large_geotiff_streams_with_exact_positions(monkeypatch):
    monkeypatch.setattr(writer, "CLASSIC_LIMIT", 2**27)
    profile = {
        "crs": "EPSG:32616",
        "transform": rasterio.Affine(1, 0, 5, 0, -1, 7),
        "tiled": True,
        "compress": "deflate",
    }
    with rasterio.open("src/map.tif", "w", "GTiff", 15000, 14000, 1, dtype="uint8", nodata=9, **profile) as file:
        file.write(np.uint8([[[7, 7, 9]]]), window=((13001, 13002), (14000, 14003)))
    rl.load_kernels()
    tracemalloc.start()
    report = rl.audit("src", num_classes=2, ignore_index=9)
    assert convert("src dst --map 7:1,9:255") == 0
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "(2 pixels, first at (13001, 14000))" in str(report)
    assert peak < 100e6
    with rasterio.open("dst/map.tif") as out, tifffile.TiffFile("dst/map.tif") as raw:
        assert (out.crs, out.transform, out.nodata) == (profile["crs"], profile["transform"], 255)
        assert out.read(window=((13001, 13002), (14000, 14003))).tolist() == [[[1, 1, 255]]]
        assert raw.is_bigtiff
        assert raw.pages[0].is_tiled
        assert raw.pages[0].compression != 1


def test_a_large_nifti_streams_with_exact_positions():
    label = np.zeros((512, 512, 300), np.int16, order="F")
    label[400, 7, 290] = label[401, 0, 3] = 4
    rl.write_labels("src/a.nii.gz", label)
    tracemalloc.start()
    report = rl.audit("src", num_classes=4)
    assert convert("src dst --map 4:3") == 0
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "(2 voxels, first at (400, 7, 290))" in str(report)
    assert peak < label.nbytes / 2
    np.testing.assert_array_equal(nibabel.load("dst/a.nii.gz").dataobj, np.minimum(label, 3))


def test_a_world_file_goes_with_its_mask():
    rl.write_labels("src/a.png", LABEL[..., 0])
    Path("src/a.pgw").write_text("1 0 0 -1 5 7")
    assert convert("src dst --map 4:3") == 0
    assert Path("dst/a.pgw").read_text() == "1 0 0 -1 5 7"


def many_volumes(count):
    label = np.uint8([0, 1, 2, 4])[brain(0, (128, 128, 128))[1]]
    rl.write_labels("src/000.nii.gz", label)
    for number in range(1, count):
        os.link("src/000.nii.gz", f"src/{number:03}.nii.gz")
    return np.minimum(label, 3)


def wait_for_outputs(count):
    deadline = time.monotonic() + 120
    while len(list(Path("dst").glob("[0-9]*"))) < count and time.monotonic() < deadline:
        time.sleep(0.002)


@pytest.mark.parametrize("workers", ["1", "2"])
def test_a_killed_run_leaves_no_partial_file_and_a_rerun_finishes(workers):
    expected = many_volumes(150)
    command = [sys.executable, "-m", "remaplabels", "convert", "src", "dst", "--map", "4:3", "--workers", workers]
    process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
    wait_for_outputs(3)
    process.kill()
    process.wait()
    time.sleep(0.5)
    written = list(Path("dst").glob("*.nii.gz"))
    assert 3 <= len(written) < 150
    assert all(np.array_equal(read(path), expected) for path in written)
    assert convert("src dst --map 4:3") == 0
    assert sorted(os.listdir("dst")) == sorted(os.listdir("src"))


def kill_midway(process_id):
    wait_for_outputs(10)
    os.kill(process_id, signal.SIGKILL)


def test_a_dask_cluster_that_loses_a_worker_gives_the_same_result(capsys):
    expected = many_volumes(150)
    rl.write_labels("src/bad.nii.gz", np.full((2, 2, 2), 7))
    local = rl.audit("src", "brats2021", workers=1)
    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        victim = next(iter(client.run(os.getpid).values()))
        killer = threading.Thread(target=kill_midway, args=[victim])
        killer.start()
        assert convert(f"src dst --from brats2021 --to train --scheduler {cluster.scheduler_address}") == 1
        killer.join()
        client.wait_for_workers(2)
        assert victim not in client.run(os.getpid).values()
        assert rl.audit("src", "brats2021", executor=client).findings == local.findings
    assert local.findings
    assert "1 error" in capsys.readouterr().out
    assert sorted(os.listdir("dst")) == sorted(set(os.listdir("src")) - {"bad.nii.gz"})
    assert len(set(tree("dst").values())) == 1
    assert np.array_equal(read("dst/077.nii.gz"), expected)
