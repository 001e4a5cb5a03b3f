"""The conventions that ship, and the chains that follow from them."""

import json
import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from cityscapesscripts.helpers.labels import labels as cityscapes_labels
from PIL import Image

import remaplabels as rl
from remaplabels.catalog import registry
from remaplabels.cli.main import main


def names_with_class_orders():
    names = []
    for name in rl.list_conventions():
        names.append(name)
        names += [f"{name}:{order}" for order in rl.get_convention(name).orders]
    return names


def mask_of_every_label(convention):
    """Two equal rows, with a column for each label."""
    if convention.stored == "rgb":
        row = [label.color for label in convention.labels]
    else:
        row = [label.value for label in convention.labels]
    return np.array([row, row])


def channel_axis_of(convention):
    if convention.stored == "rgb":
        return -1
    return None


@pytest.mark.parametrize("convention", names_with_class_orders(), indirect=True)
class TestEachTable:
    @pytest.fixture
    def convention(self, request):
        return rl.get_convention(request.param)

    def test_it_is_described(self, convention):
        assert convention.title
        assert convention.sources
        assert convention.patterns or convention.name == "binary255"
        assert len(set(convention.class_names)) == convention.num_classes

    def test_each_label_gives_its_train_id(self, convention):
        indices = convention.to_train(channel_axis=channel_axis_of(convention))(mask_of_every_label(convention))
        for label, index in zip(convention.labels, indices[0], strict=True):
            if label.train_id is None:
                assert index == 255
            else:
                assert index == label.train_id

    def test_from_train_undoes_to_train(self, convention):
        to_train = convention.to_train(channel_axis=channel_axis_of(convention))
        original = mask_of_every_label(convention)
        indices = to_train(original)
        alone_in_class = np.array([np.count_nonzero(indices[0] == index) == 1 for index in indices[0]])
        writable = (indices[0] != 255) | bool(convention.written_for(None))

        back = convention.from_train()(indices[:, writable])

        np.testing.assert_array_equal(to_train(back), indices[:, writable])
        np.testing.assert_array_equal(back[:, alone_in_class[writable]], original[:, alone_in_class & writable])

    def test_going_to_itself_keeps_every_class(self, convention):
        axis = channel_axis_of(convention)
        to_train = convention.to_train(channel_axis=axis)
        original = mask_of_every_label(convention)
        rewritten = convention.to(convention, channel_axis=axis)(original)
        np.testing.assert_array_equal(to_train(rewritten), to_train(original))

    def test_any_regions_hold_their_values_and_go_back(self, convention):
        if not convention.regions:
            return
        original = mask_of_every_label(convention)
        regions = convention.to_regions()(original)
        held = [sorted(original[0, region[0] > 0]) for region in regions]
        assert held == [sorted(values) for values in convention.regions.values()]
        regions_tell_labels_apart = np.unique(regions[:, 0], axis=1).shape[1] == len(convention.labels)
        if regions_tell_labels_apart:
            np.testing.assert_array_equal(convention.from_regions()(regions), original)

    def test_it_reads_back_from_its_file(self, convention, tmp_path):
        convention.to_file(tmp_path / "saved.json")
        assert rl.Convention.from_file(tmp_path / "saved.json") == convention


def test_the_registry_holds_82_datasets_and_binary255():
    assert len(rl.list_conventions()) == 83


def test_cityscapes_agrees_with_its_authors():
    theirs = [label for label in cityscapes_labels if label.id >= 0]
    ours = rl.get_convention("cityscapes")
    assert ours.to_train()([label.id for label in theirs]).tolist() == [label.trainId for label in theirs]
    assert [(x.name.replace("_", " "), x.color) for x in ours.labels] == [(x.name, x.color) for x in theirs]
    assert ours.from_train(ignore_index=-100)([0, 10, -100]).tolist() == [7, 23, 0]
    categories = rl.get_convention("cityscapes_categories:category_id").to_train()
    assert categories([label.id for label in theirs]).tolist() == [label.categoryId for label in theirs]


def test_every_name_and_alias_finds_its_table():
    for legend in registry.all_legends():
        assert {rl.get_convention(name).name for name in (legend.name, *legend.aliases)} == {legend.name}


def test_values_that_some_releases_add():
    assert rl.get_convention("gta5").to_train()([26, 34]).tolist() == [13, 255]
    assert rl.get_convention("nlcd").to_train()([0, 11, 250]).tolist() == [255, 0, 255]


def test_instance_ids_give_their_class():
    instances = rl.get_convention("cityscapes_instanceIds")
    assert instances.to_train()([7, 26, 26000, 26999, 29001, 33004]).tolist() == [0, 13, 13, 13, 255, 18]
    with pytest.raises(rl.UnknownLabelError, match="7000"):  # road has no instances
        instances.to_train()([7000])


def test_mapillary_v2_evaluates_116_classes():
    assert rl.get_convention("mapillary_vistas_v2_0:evaluated").num_classes == 116


def test_the_organs_of_word_go_to_amos():
    assert rl.get_convention("word").to("amos", missing="ignore")([3, 4, 12, 14]).tolist() == [3, 2, 255, 14]


def test_real_instance_ids_give_the_classes_of_the_label_ids(real):
    instances = rl.read_labels(real / "cityscapes/aachen_000001_000019_gtFine_instanceIds.png")
    labels = rl.read_labels(real / "cityscapes/aachen_000001_000019_gtFine_labelIds.png")
    np.testing.assert_array_equal(rl.get_convention("cityscapes_instanceids").to("cityscapes")(instances), labels)


def test_names_as_people_type_them():
    for name in "BraTS2017", "brats-2020", "BRATS_2021", "Brats2017-2021":
        assert rl.get_convention(name).name == "brats2017_2021"
    assert [rl.get_convention(n).num_classes for n in ("VOC", "ade20k", "brats2023", "brats2024")] == [21, 150, 4, 5]


def test_a_class_order_is_an_argument_or_follows_a_colon():
    assert rl.get_convention("brats2021", order="nnU-Net").to_train()([0, 1, 2, 4]).tolist() == [0, 2, 1, 3]
    firsts = [rl.get_convention(f"potsdam:{order}").class_names[0] for order in ("mmseg", "torchgeo", "raster-vision")]
    assert firsts == ["impervious_surface", "clutter", "car"]


@pytest.mark.parametrize(
    ("typed", "answer"),
    [("brats", r"(?s)brats2021.*brats2023.*brats2024"), ("cityscape5", "Did you mean 'cityscapes'")],
)
def test_an_ambiguous_or_misspelt_name_lists_the_choices(typed, answer):
    with pytest.raises(rl.ConventionError, match=answer):
        rl.get_convention(typed)


@pytest.mark.parametrize(
    ("source", "target", "values", "expected"),
    [
        ("brats2021", "msd_task01_brain", [0, 1, 2, 4], [0, 2, 1, 3]),
        ("brats2015", "brats2021", [1, 2, 3, 4], [1, 2, 1, 4]),
        ("brats2024", "brats2023", [0, 1, 2, 3], [0, 1, 2, 3]),
        ("acdc", "mnms", [1, 2, 3], [3, 2, 1]),
        ("totalsegmentator_v2", "amos", [2, 8, 21, 52], [2, 11, 14, 8]),
        ("synthia", "cityscapes_trainids", [0, 10, 13], [255, 11, 255]),
        ("mapillary_vistas_v1_2", "cityscapes_trainids", [0, 2, 20, 65], [255, 1, 12, 255]),
        ("cityscapes_trainids", "cityscapes_color", [13, 255], [[0, 0, 142], [0, 0, 0]]),
    ],
)
def test_across_datasets_by_meaning(source, target, values, expected):
    assert rl.get_convention(source).to(target)(values).tolist() == expected


def test_a_class_with_no_counterpart_goes_only_where_it_is_told():
    brats = rl.get_convention("brats2024")
    with pytest.raises(rl.UnknownLabelError, match=r"(?s)label 4 has no counterpart.*missing=\{'resection_cavity'"):
        brats.to("brats2021")([3, 4])
    for missing, expected in ({"Resection Cavity": "background"}, 0), ("ignore", 255), (9, 9):
        assert brats.to("brats2021", missing=missing)([3, 4]).tolist() == [4, expected]
    with pytest.raises(rl.UnknownLabelError, match="no counterpart"):  # 2013 splits it in two
        rl.get_convention("brats2021").to("brats2013")([1])


def test_kept_classes_are_numbered_as_given():
    kept = rl.get_convention("btcv").keep("liver", "spleen")
    assert kept.to_train()([0, 1, 6, 8]).tolist() == [0, 2, 1, 0]
    assert kept.from_train()([0, 1, 2]).tolist() == [0, 6, 1]
    assert kept.to("flare22", missing="background")([1, 6, 8]).tolist() == [3, 1, 0]


def test_the_rest_is_ignored_on_request_or_for_want_of_a_background():
    assert rl.get_convention("btcv").keep(["liver"], rest="ignore").to_train()([0, 6, 8]).tolist() == [0, 1, 255]
    assert rl.get_convention("cityscapes").keep("car", "road").to_train()([26, 7, 23, 0]).tolist() == [0, 1, 255, 255]


def test_merged_classes_are_written_as_their_first_member():
    merged = rl.get_convention("totalsegmentator_v2").merge({"kidney": ["left_kidney", "right_kidney"]}).keep("kidney")
    assert merged.to_train()([2, 3, 5]).tolist() == [1, 1, 0]
    assert merged.from_train()(1) == 3
    with pytest.raises(rl.UnknownLabelError, match="no counterpart"):  # it is neither of BTCV's kidneys
        merged.to("btcv")([2])


def test_keeping_what_is_shared_numbers_both_alike():
    total = rl.get_convention("totalsegmentator_v2")
    amos = rl.get_convention("amos")
    for common in total.shared_with(amos), amos.shared_with(total):
        assert len(common) == 15
        assert amos.keep(common).to_train()(14) == total.keep(common).to_train()(21) > 0


def test_keep_suggests_a_name_for_a_misspelt_one():
    with pytest.raises(rl.ConventionError, match="Did you mean 'liver'"):
        rl.get_convention("btcv").keep("liver", "spleen").keep("livre")


def test_the_ignore_index_is_the_users_if_it_is_no_class_and_fits():
    voc = rl.get_convention("voc")
    assert voc.to_train(ignore_index=-100, unmapped="ignore")([15, 255, 99]).tolist() == [15, -100, -100]
    for mistake in {"ignore_index": 3}, {"ignore_index": -100, "dtype": "uint8"}:
        with pytest.raises(ValueError):
            voc.to_train(**mistake)


def test_to_regions_refuses_an_undeclared_value():
    with pytest.raises(rl.UnknownLabelError, match="label 3 is not declared"):
        rl.get_convention("brats2021").to_regions()([0, 3])


def test_from_regions_refuses_a_region_that_could_paint_several_values():
    with pytest.raises(ValueError, match="could be any of"):
        rl.get_convention("xbd").from_regions()


def test_ranges_bits_and_channels_are_read_as_each_dataset_stores_them(engine):
    def train(name, row, dtype="uint8"):
        return rl.get_convention(name).to_train()(np.array([row * 20] * 5, dtype))[0, : len(row)].tolist()

    assert train("chaos_mr", [55, 70, 126, 255]) == [1, 1, 2, 4]
    assert train("mmwhs", [205, 420, 421], "float32") == [1, 2, 2]
    assert train("semantic_kitti", [10 | 7 << 16, 255, 259], "uint32") == [0, 7, 4]
    assert train("synthia", [(21, 999, 0)], "uint16") == [3]
    assert train("potsdam", [(252, 255, 0), (3, 9, 128)]) == [4, 1]
    assert train("massachusetts_buildings", [(255, 0, 0), (255, 255, 255), (0, 0, 0)]) == [1, 1, 0]
    assert train("binary255", [(0, 0, 0, 255), (255, 255, 255, 255), (1, 1, 1, 255)]) == [0, 1, 1]
    assert rl.get_convention("brats2023").to_train()(np.zeros((1, 5, 3))).shape == (1, 5, 3)


def test_a_binary_palette_with_white_first_is_refused():
    image = Image.fromarray(np.uint8([[0, 1]]))
    image.putpalette([255, 255, 255, 0, 0, 0])
    with pytest.raises(rl.LabelError, match="brighter"):
        rl.get_convention("drive").to_train()(image)


def test_a_registered_convention_is_found_by_a_name_that_was_free(monkeypatch):
    monkeypatch.setattr(registry, "_registered", {})
    mine = rl.Convention("My-Organs", [rl.Label("background", 0, 0), rl.Label("liver", 9, 1)])
    rl.register_convention(mine)
    assert rl.get_convention("btcv").to("my_organs")([0, 6]).tolist() == [0, 9]
    with pytest.raises(rl.ConventionError, match="taken"):
        rl.register_convention(replace(mine, name="VOC"))


def test_a_plug_in_is_listed_and_a_broken_one_is_reported(tmp_path):
    (tmp_path / "plug.py").write_text(
        "import remaplabels as rl\nMINE = rl.Convention('plugged', [rl.Label('a', 7, 0)])"
    )
    (tmp_path / "plug-1.dist-info").mkdir()
    (tmp_path / "plug-1.dist-info/METADATA").write_text("Name: plug\nVersion: 1")
    (tmp_path / "plug-1.dist-info/entry_points.txt").write_text(
        "[remaplabels.conventions]\nmine = plug:MINE\nbad = absent:X"
    )
    result = subprocess.run([sys.executable, "-m", "remaplabels", "list"], cwd=tmp_path, capture_output=True, text=True)
    assert "plugged" in result.stdout
    assert "absent:X" in result.stderr


def test_names_with_markup_stay_text(tmp_path, capsys):
    name = "[red]<script>\x1b[2J"
    convention = rl.Convention(name, [rl.Label(name, 0, 0, (1, 2, 3))], pitfalls=name)
    convention.to_file(tmp_path / "a.json")
    assert main(["show", str(tmp_path / "a.json")]) == 0
    out = capsys.readouterr().out
    assert out.count("[red]<script>\\x1b[2J") == 3
    assert "\x1b" not in out
    assert "#010203" in out
    assert "<script>" not in convention._repr_html_()
    assert "background:#010203" in convention._repr_html_()


REAL = {
    "upenn-gbm/UPENN-GBM-00003_11_segm.nii.gz": ("brats2021", {1: 12669, 2: 48423, 3: 6558}),
    "brats2017-remapped-0123/Brats17_CBICA_ARF_1_seg_4c.nii.gz": ("brats2023", {1: 19887, 3: 20908}),
    "brats2024-posttreatment/BraTS-GLI-00511-101-seg.nii.gz": ("brats2024", {2: 15672, 4: 11979}),
    "brats2024-posttreatment/BraTS-GLI-02096-102-seg.nii.gz": ("brats2024", {3: 4726, 4: 26026}),
    "brats2024-posttreatment/BraTS-GLI-02111-103-seg.nii.gz": ("brats2024", {2: 33042, 4: 10355}),
    "spacenet4-atlanta/sample_fp_mask_from_geojson.tif": ("spacenet", {1: 33818}),
    "inria-aerial/inria_tyrol_w4_mask.tif": ("inria", {1: 1904755}),
    "mapillary-vistas/_HnWguqEbRCphUquTMrCCA_labels.png": ("mapillary_vistas_v1_2", {13: 2999853, 47: 99317}),
    "levir-cd/test_2_0000_0000.png": ("levir_cd", {1: 16502}),
    "levir-cd/train_386_0512_0768.png": ("levir_cd", {0: 65536}),
    "pascal-voc/2007_000129.png": ("voc", {15: 61143, 255: 17285}),
    "pascal-voc/fcn_demo_label.png": ("voc", {15: 61143, 255: 17285}),
    "cityscapes/aachen_000001_000019_gtFine_labelIds.png": ("cityscapes", {0: 843229, 10: 202997}),
    "loveda/0.png": ("loveda", {0: 142441, 6: 868612}),
    "ade20k/ADE_val_00000001.png": ("ade20k", {255: 3613, 0: 14538}),
    "kvasir-seg/cju0qkwl35piu0993l0dewei2.jpg": ("kvasir", {0: 235995}),
    "kvasir-seg/cju0qx73cjw570799j4n5cjze.jpg": ("kvasir", {0: 223051}),
    "drive/01_manual1.gif": ("drive", {1: 29440}),
    "drive/01_manual2.gif": ("drive", {1: 28848}),
    "kits/kits19_case_00061_segmentation.nii.gz": ("kits19", {1: 124943, 2: 23276}),
    "amos/amos_0013.nii.gz": ("amos", {6: 373508}),
    "chaos/liver_GT_040.png": ("chaos_ct", {1: 32599}),
    "chaos/liver_GT_000.png": ("chaos_ct", {0: 262144}),
    "landcover-nlcd/lc.tif": ("nlcd", {255: 2615, 0: 252, 19: 14}),
}


@pytest.mark.parametrize("path", REAL)
def test_real_files_give_the_right_classes_and_audit_clean(real, path):
    name, counts = REAL[path]
    labels = [rl.read_labels(real / path)]
    if "nii" not in path:
        labels.append(Image.open(real / path))
    for out in map(rl.get_convention(name).to_train(), labels):
        assert {index: np.count_nonzero(out == index) for index in counts} == counts
    assert rl.audit(real / path, name).findings == []


def test_two_real_files_must_raise(real):
    with pytest.raises(rl.UnknownLabelError, match=r"(?s)training_seg_13.* 20 labels on"):
        rl.get_convention("synthseg").to_train()(
            rl.read_labels(real / "freesurfer-ids-synthseg/training_seg_13.nii.gz")
        )
    with pytest.raises(rl.UnknownLabelError, match="2 pixels"):
        rl.get_convention("deepglobe").to_train()(rl.read_labels(real / "deepglobe/6399_mask.png"))


def test_the_tables_agree_with_their_source_material(real):
    folder = real.parent / "conventions"
    if not folder.is_dir():
        pytest.skip("the source material is not beside the real data")
    for path in folder.glob("[a-z]*.json"):
        facts = json.loads(path.read_text())
        ours = rl.get_convention(path.stem)
        rows = [(x["name"], x["value"], x["train_id"], x["color"] and tuple(x["color"])) for x in facts["labels"]]
        assert [(x.name.lower(), x.value, x.train_id, x.color) for x in ours.labels][: len(rows)] == rows
        assert {name: list(values) for name, values in ours.regions.items()} == facts["regions"]


def test_a_convention_pickles_the_same_before_and_after_use():
    convention = rl.Convention.from_names(["background", "liver", "spleen"])
    before = pickle.dumps(convention)
    convention.keep("liver")
    convention.to_train()([0, 1])
    assert pickle.dumps(convention) == before
    assert pickle.loads(before) == convention
