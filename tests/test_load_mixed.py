"""One LoadLabeld for datasets that are read by name and datasets of plain files."""

import pickle

import nibabel
import numpy as np
import pytest
import torch
from monai.data import PersistentDataset
from monai.data.utils import pickle_hashing
from monai.transforms import Compose

import remaplabels as rl
from remaplabels.monai import LoadLabeld

# Each sends its own spleen to 1 and its own liver to 2.
CHAINS = {"totalseg": rl.RemapLabels({1: 1, 5: 2}), "btcv": rl.RemapLabels({1: 1, 6: 2})}
BY_NAME = {"totalseg": "totalsegmentator_v2"}


def save(path, values):
    path.parent.mkdir(exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(np.array([[values]], np.uint8), np.eye(4)), path)
    return path


def values_of(sample):
    return sample["label"].flatten().tolist()


@pytest.fixture
def totalseg(tmp_path):
    folder = tmp_path / "s0001"
    save(folder / "spleen.nii.gz", [0, 1, 0])
    save(folder / "liver.nii.gz", [0, 0, 1])
    return {"dataset": "totalseg", "label": folder}


@pytest.fixture
def btcv(tmp_path):
    return {"dataset": "btcv", "label": save(tmp_path / "label0001.nii.gz", [6, 1, 0])}


def test_a_listed_dataset_is_read_by_name_and_another_as_a_plain_file(totalseg, btcv):
    load = LoadLabeld("label", CHAINS, by="dataset", by_name=BY_NAME)

    assert values_of(load(totalseg)) == [0, 1, 2]
    assert values_of(load(btcv)) == [2, 1, 0]


def test_each_listed_dataset_is_read_by_its_own_convention(totalseg):
    load = LoadLabeld("label", {"totalseg": [], "btcv": []}, by="dataset", by_name={**BY_NAME, "btcv": "btcv"})

    assert values_of(load(totalseg)) == [0, 1, 5]
    assert values_of(load({**totalseg, "dataset": "btcv"})) == [0, 1, 6]


def test_one_convention_still_serves_every_dataset(totalseg):
    load = LoadLabeld("label", CHAINS, by="dataset", by_name="btcv")

    assert values_of(load({**totalseg, "dataset": "btcv"})) == [0, 1, 2]


def test_a_list_of_files_is_merged_for_a_listed_dataset_and_stacked_for_another(totalseg):
    load = LoadLabeld("label", {"totalseg": [], "btcv": []}, by="dataset", by_name=BY_NAME)
    files = [totalseg["label"] / "spleen.nii.gz", totalseg["label"] / "liver.nii.gz"]

    assert load({"dataset": "totalseg", "label": files})["label"].tolist() == [[[[0, 1, 5]]]]
    assert load({"dataset": "btcv", "label": files})["label"].tolist() == [[[[0, 1, 0]]], [[[0, 0, 1]]]]


def test_a_dataset_may_be_a_number_that_has_become_a_tensor(totalseg):
    load = LoadLabeld("label", {0: [], 1: []}, by="dataset", by_name={1: "totalsegmentator_v2"})

    assert values_of(load({**totalseg, "dataset": torch.tensor(1)})) == [0, 1, 5]


def test_overlap_settles_the_listed_dataset_and_leaves_the_other_alone(totalseg, btcv):
    save(totalseg["label"] / "liver.nii.gz", [0, 1, 1])
    load = LoadLabeld("label", CHAINS, by="dataset", by_name=BY_NAME, overlap=["liver"])

    assert values_of(load(totalseg)) == [0, 2, 2]
    assert values_of(load(btcv)) == [2, 1, 0]


def test_a_mistake_in_overlap_is_raised_at_construction():
    with pytest.raises(rl.UnknownLabelError, match="has no class 'livre'"):
        LoadLabeld("label", CHAINS, by="dataset", by_name=BY_NAME, overlap=["livre"])


def test_overlap_needs_a_dataset_that_is_read_by_name():
    with pytest.raises(ValueError, match="pass by_name= too"):
        LoadLabeld("label", CHAINS, by="dataset", by_name={}, overlap="first")


def test_a_key_that_has_no_chain_is_refused_at_construction():
    with pytest.raises(ValueError, match=r"by_name= has the key 'total', and there are chains only for 'totalseg'"):
        LoadLabeld("label", CHAINS, by="dataset", by_name={"total": "totalsegmentator_v2"})


def test_a_dict_of_conventions_needs_a_dict_of_chains():
    with pytest.raises(TypeError, match="a dict for by_name= needs a dict of chains and by="):
        LoadLabeld("label", CHAINS["totalseg"], by_name=BY_NAME)


def test_a_sample_of_an_unknown_dataset_is_refused(btcv):
    load = LoadLabeld("label", CHAINS, by="dataset", by_name=BY_NAME)

    with pytest.raises(rl.ConventionError, match="this sample's 'dataset' is 'amos'"):
        load({**btcv, "dataset": "amos"})


@pytest.mark.parametrize("name", ["s0001", "s0001.nii.gz"])
def test_a_folder_without_by_name_says_to_pass_it(name, tmp_path):
    folder = save(tmp_path / name / "liver.nii.gz", [0, 0, 1]).parent

    with pytest.raises(rl.LabelFileError) as caught:
        LoadLabeld("label")({"label": folder})

    assert str(caught.value) == f"cannot read {folder}: it is a folder. If it has a file for each class, pass by_name="


def test_a_folder_of_an_unlisted_dataset_says_which_key_to_add(totalseg):
    load = LoadLabeld("label", CHAINS, by="dataset", by_name=BY_NAME)

    with pytest.raises(rl.LabelFileError, match=r"it is a folder.* pass by_name=\{'btcv': convention\}"):
        load({**totalseg, "dataset": "btcv"})


def test_a_missing_file_is_not_taken_for_a_folder(tmp_path):
    with pytest.raises(rl.LabelFileError, match="there is no such file"):
        LoadLabeld("label")({"label": tmp_path / "absent.nii.gz"})


def test_it_loads_the_same_after_pickling(totalseg, btcv):
    load = pickle.loads(pickle.dumps(LoadLabeld("label", CHAINS, by="dataset", by_name=BY_NAME)))

    assert values_of(load(totalseg)) == [0, 1, 2]
    assert values_of(load(btcv)) == [2, 1, 0]


@pytest.mark.parametrize("in_a_dict", [True, False])
def test_use_does_not_change_the_hash(in_a_dict, totalseg):
    organs = rl.Convention.from_names(["background", "spleen", "liver"])
    by_name = organs
    if in_a_dict:
        by_name = {"totalseg": organs}
    load = LoadLabeld("label", CHAINS, by="dataset", by_name=by_name)
    before = pickle_hashing(load)

    load(totalseg)
    organs.to_train()

    assert pickle_hashing(load) == before


def test_a_persistent_cache_follows_by_name(totalseg, btcv, tmp_path):
    def cached(convention):
        load = LoadLabeld("label", {"totalseg": [], "btcv": []}, by="dataset", by_name={"totalseg": convention})
        data = PersistentDataset([totalseg, btcv], Compose([load]), tmp_path / "cache", hash_transform=pickle_hashing)
        return [values_of(sample) for sample in data]

    assert cached("totalsegmentator_v2") == [[0, 1, 5], [6, 1, 0]]
    assert cached("btcv") == [[0, 1, 6], [6, 1, 0]]
    assert cached("totalsegmentator_v2") == [[0, 1, 5], [6, 1, 0]]
    assert len(list((tmp_path / "cache").iterdir())) == 4  # two samples, under each of two conventions
