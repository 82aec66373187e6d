import pickle
import shutil
from pathlib import Path

import pandas as pd
import yaml

import eventssl
from tests import factories


def test_compare_escapes_names_in_csv_latex_and_html(pretrained_run, tmp_path):
    name = "=1+1 <b>&_%$#{x}\\input"
    scored = eventssl.knn(pretrained_run, factories.write_split_dataset(tmp_path / name))
    result = eventssl.compare(scored["out"], "table")
    (row,) = pd.read_csv("table/table.csv").itertuples()
    assert (row.data, row.top1, row.runs) == (f"'{name}", scored["top1"], 1)
    assert row.control == max(scored["baselines"][name]["top1"] for name in ("untrained", "raw_frames"))
    latex = Path("table/table.tex").read_text()
    assert r" & =1+1 \textless{}b\textgreater{}\&\_\%\$\#\{x\}\textbackslash{}input & " in latex
    assert rf"{100 * scored['top1']:.1f}\%" in latex
    page = result._repr_html_()
    assert "The best is kNN" in page and "<table>" in page and "&lt;b&gt;" in page and "<b>" not in page
    assert type(pickle.loads(pickle.dumps(result))) is dict
    assert yaml.safe_load(yaml.safe_dump(result)) == result


def test_compare_names_differences_and_counts_each_seed_once(pretrained_run, two_class_dataset):
    settings = {"pretrain.lr": 0.0001}
    other_run = eventssl.pretrain(two_class_dataset / "train/across", recipe="debug", set=settings)["out"]
    eventssl.finetune(pretrained_run, two_class_dataset, "first", linear=True)
    eventssl.finetune(other_run, two_class_dataset, "other", linear=True)
    shutil.copytree("first", "repeated")
    result = eventssl.compare(["first", "other", "repeated"], "table")
    assert result["repeated_runs"] == ["repeated"]
    table = pd.read_csv("table/table.csv", index_col="run").sort_index()
    assert table.columns[-2:].tolist() == ["pretrain.lr", "pretraining_data"]
    assert table["pretrain.lr"].tolist() == [0.002, 0.0001]
    assert table["pretraining_data"].str.partition(":")[0].tolist() == [two_class_dataset.name, "across"]
    assert table["std"].isna().all()
    assert "pretrain.lr=0.0001" in Path("table/table.tex").read_text()
