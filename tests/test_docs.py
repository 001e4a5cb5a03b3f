"""Every example in the README and the manual runs, in order, beside generated samples."""

import doctest
import importlib.util
import re
import runpy
import shlex
from pathlib import Path

import numpy as np
import pytest

import notebooks
import remaplabels as rl
from remaplabels.catalog import registry
from remaplabels.cli.main import main
from remaplabels.inspection.findings import KINDS
from remaplabels.synthetic import write_brats_folder, write_town_folder

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w+)(?: requires=(\w+))?\n(.*?)^```", re.DOTALL | re.MULTILINE)
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_and_links(page, tmp_path, monkeypatch, capsys):
    text, names = page.read_text("utf-8"), {"__name__": __name__}
    for target in re.findall(r"\]\((?!http|#)([^)#]+)", text):
        assert (page.parent / target).exists()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(registry, "_registered", {})
    write_brats_folder("brats")
    write_town_folder("town", 8)
    Path("class_dict.csv").write_text("name,r,g,b\nbackground,0,0,0\nbuilding,255,255,255\n")
    for language, required, code in BLOCK.findall(text):
        if required and not importlib.util.find_spec(required):
            continue
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        elif language == "pycon":
            test = doctest.DocTestParser().get_doctest(code, names, page.name, None, 0)
            assert not doctest.DocTestRunner(optionflags=FLAGS).run(test, clear_globs=False).failed
            names |= test.globs
        elif language == "console":
            for command, expected in re.findall(r"^\$ remaplabels (.*)\n((?:[^$].*\n)*)", code, re.MULTILINE):
                capsys.readouterr()
                assert main(shlex.split(command)) == ("error:" in expected)
                assert doctest.OutputChecker().check_output(expected, capsys.readouterr().out, FLAGS), command
        elif language == "json":
            Path("example.json").write_text(code)
            assert rl.Convention.from_file("example.json").num_classes > 0
        else:
            assert all(line.startswith(("make ", "pip install ")) for line in code.splitlines())


def test_the_manual_keeps_up_with_the_code():
    for name, make in runpy.run_path(ROOT / "docs/build.py")["PAGES"].items():
        assert (ROOT / "docs" / name).read_text("utf-8") == make()
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    assert [name for name in [*KINDS, *rl.__all__] if name not in manual] == []


def real_folder(real, name, folder):
    if name == "brats":
        return real / "upenn-gbm"
    for kind in "images", "masks":
        (folder / kind).mkdir()
    (folder / "images/a.tif").symlink_to(real / "spacenet4-atlanta/sample_geotiff.tif")
    mask = rl.read_labels(real / "spacenet4-atlanta/sample_fp_mask_from_geojson.tif")
    rl.write_labels(folder / "masks/a.png", np.stack([mask] * 3, -1))
    return folder


def test_the_notebook_of_many_datasets():
    out = notebooks.printed(notebooks.run("many_datasets"))
    ours, naive = (float(re.search(rf"{name} .* mean (\S+)", out)[1]) for name in ("label space", "as background"))
    assert ours > 0.85 and naive < ours - 0.25


@pytest.mark.parametrize("source", ["generated", "real"])
@pytest.mark.parametrize("name", ["brats", "building_footprints"])
def test_notebooks(name, source, request, tmp_path):
    data = real_folder(request.getfixturevalue("real"), name, tmp_path) if source == "real" else None
    out = notebooks.printed(notebooks.run(name, data))
    if name == "brats":
        first, last = map(float, re.search(r"from (\S+) to (\d+\.\d+)", out).groups())
        assert last < first / 2 and "labels of another edition" in out and "Written with labels [0, 1, 2, 4]" in out
    else:
        assert "your masks have three channels" in out and "only one class and ignore" in out
        assert out.index("final loss 0.00") < out.index("No problems found")
