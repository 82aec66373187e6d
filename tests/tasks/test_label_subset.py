import shutil

import pandas as pd
import pytest
from torch.testing import assert_close

import eventssl
from eventssl import EventSSLError
from eventssl.config.resolve import resolve_config
from eventssl.tasks.label_subset import sample_label_subset
from tests import factories
from tests.data.target_helpers import prepare_targets, write_dot_dataset


def test_validation_labels_count_towards_the_budget(pretrained_run, two_class_dataset, monkeypatch):
    monkeypatch.setattr("eventssl.config.recipe.MIN_VALIDATION_LABELS", 2)
    result = eventssl.finetune(pretrained_run, two_class_dataset, "run", labels=20)
    used_rows = pd.read_csv("run/split.csv").query("used and split != 'test'")
    assert (result["labels"], result["validation_labels"], result["clips"]) == (20, 2, 18)
    assert used_rows["label"].value_counts().tolist() == [10, 10]


def test_typical_picks_and_pseudo_labels_ignore_labels_outside_the_budget(pretrained_run, two_class_dataset, tmp_path):
    paths = sorted(shutil.copytree(two_class_dataset, tmp_path / "data").rglob("*.bin"))

    def finetune_with_labels(labels):
        table = "file,label\n" + "".join(f"{path},{labels[path]}\n" for path in paths)
        factories.write_file(tmp_path / "data/labels.csv", table)
        result = eventssl.finetune(pretrained_run, "data", labels=6, pick="typical", set=["data.val_fraction=0"])
        picked_names = pd.read_csv(f"{result['out']}/split.csv").query("used and split == 'train'")["recording"]
        return result, {tmp_path / "data" / name for name in picked_names}

    first, first_picks = finetune_with_labels({path: path.parent.name for path in paths})
    second, second_picks = finetune_with_labels(
        {path: path.parent.name if path in first_picks else "across" for path in paths}
    )
    assert len(first_picks) == 6
    assert first_picks == second_picks
    assert first["spread_over"] > 25
    assert_close(eventssl.load_encoder(first["out"]).state_dict(), eventssl.load_encoder(second["out"]).state_dict())


@pytest.mark.parametrize(("pick", "message"), [("typical", "needs `labels`"), ("50", "random or typical")])
def test_finetune_rejects_an_invalid_pick(pretrained_run, two_class_dataset, pick, message):
    with pytest.raises(EventSSLError, match=message):
        eventssl.finetune(pretrained_run, two_class_dataset, pick=pick)


def test_instants_are_counted_singly_and_a_percentage_takes_whole_files(tmp_path):
    write_dot_dataset(tmp_path, 10)
    prepared = prepare_targets(tmp_path, split=True)
    recipe = resolve_config({"recipe": "debug"}, "supervised")
    counted, percentage = (sample_label_subset(prepared, recipe, budget, None).train for budget in ("20", "25%"))
    assert len(counted) == len(percentage) == 20
    assert len({prepared.recordings[index].source for index in percentage}) == 2
    assert len({prepared.recordings[index].source for index in counted}) > 4
    assert not prepared.get_split_mask("test")[[*counted, *percentage]].any()
