"""What a release wrote still opens, and what its manual showed still runs.

``released`` has a folder for each release: files that it wrote, their results, and its manual's examples.
They are never edited.
"""

import json
from pathlib import Path

import albumentations as A
import numpy as np
import pytest
from examples import run_examples
from PIL import Image

import remaplabels as rl
import remaplabels.albumentations  # A.load finds only the classes that are imported

RELEASE = Path(__file__).parent / "released/0.1.0"
EXPECTED = json.loads((RELEASE / "expected.json").read_text())


@pytest.mark.parametrize("page", sorted((RELEASE / "examples").iterdir()), ids=lambda page: page.name)
def test_examples_still_run(page, samples):
    run_examples(page)


@pytest.mark.parametrize("name", EXPECTED["conventions"])
def test_a_convention_file_gives_its_results(name):
    expected = EXPECTED["conventions"][name]

    convention = rl.Convention.from_file(RELEASE / name)

    assert list(convention.class_names) == expected["class_names"]
    assert convention.to_train()(np.array(expected["mask"])).tolist() == expected["to_train"]


@pytest.mark.parametrize("name", EXPECTED["conventions"])
def test_a_convention_file_is_read_whole(name, tmp_path):
    rl.Convention.from_file(RELEASE / name).to_file(tmp_path / name)

    assert json.loads((tmp_path / name).read_text()) == json.loads((RELEASE / name).read_text())


def test_a_convention_file_gains_the_meanings_of_its_names():
    convention = rl.Convention.from_file(RELEASE / "btcv_kept.convention.json")

    assert convention.shared_with("lits") == ["background", "liver"]


@pytest.mark.parametrize("name", EXPECTED["pipelines"])
def test_a_saved_pipeline_gives_its_results(name):
    expected = EXPECTED["pipelines"][name]
    mask = np.array(expected["mask"], np.uint8)

    pipeline = A.load(RELEASE / name, data_format=Path(name).suffix.lstrip("."))
    result = pipeline(image=mask, mask=mask)["mask"]

    assert result.tolist() == expected["result"]
    assert result.dtype == expected["dtype"]


def test_a_report_still_has_each_field_with_its_meaning(tmp_path, monkeypatch):
    released = json.loads((RELEASE / "report.json").read_text())
    monkeypatch.chdir(tmp_path)
    Path("masks").mkdir()
    for number, foreground in enumerate([1, 1, 7]):
        Image.fromarray(np.uint8([[0, foreground], [0, foreground]])).save(f"masks/{number}.png")

    rl.audit("masks", num_classes=2).to_json("report.json")
    report = json.loads(Path("report.json").read_text())

    for field in "format", "files_checked", "files_left_out", "classes", "fits":
        assert report[field] == released[field]
    (finding,) = report["findings"]
    (released_finding,) = released["findings"]
    assert finding.keys() == released_finding.keys()
    for field in "file", "severity", "kind":
        assert finding[field] == released_finding[field]
    assert finding["message"].startswith("label 7 is outside 0..1 (2 pixels, first at (0, 1))")
