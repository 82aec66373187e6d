"""Properties that hold for any combination of directories, tables and side files."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import eventssl
from tests import factories
from tests.factories import write_file

SPLIT_DIRECTORIES = [("train", "test"), ("train_self", "test_self"), ("Training", "eval"), ("day1", "test"), ("", "")]
SIDE_FILES = {
    "README.md": "notes",
    "calib.txt": "1.5 2.5 3.5 0.1\n",
    ".DS_Store": "",
    "poses.csv": "t,x,y,z\n1,2,3,4\n",
}
WRITERS = {
    ".bin": lambda path, events: write_file(path, factories.encode_atis(events)),
    ".dat": lambda path, events: write_file(
        path, factories.encode_dat(events, b"% Version 2\n% Width 48\n% Height 48\n")
    ),
    ".npy": factories.write_npy,
    ".csv": lambda path, events: write_file(path, pd.DataFrame(events).to_csv(index=False)),
}


def write_random_dataset(root, rng):
    """Write a random dataset. Return the files that it declares as test data, and the options that it requires."""

    def choose_one(*choices):
        return choices[rng.integers(len(choices))]

    split_directories = choose_one(*SPLIT_DIRECTORIES)
    has_table = choose_one(False, True, True)
    has_table = has_table or split_directories[0] == "day1"
    has_spans = has_table and choose_one(False, True)
    has_split_column = has_table and not split_directories[0] and choose_one(False, True, True)
    wrapper = choose_one("", "", "all")
    is_class_outermost = split_directories[0] != "day1" and choose_one(False, True)
    path_style = choose_one("absolute", "relative", "bare")
    rows = []
    test_files = set()
    for index in range(rng.integers(16, 25)):
        label = "ab"[index % 2]
        is_test = index < 4 or (index > 11 and rng.random() < 0.3)
        directories = [split_directories[is_test], choose_one("p", "q") if has_table else label]
        path = Path(root, wrapper, *directories[:: -1 if is_class_outermost else 1], f"{index}{choose_one(*WRITERS)}")
        extent = (40, 40) if label == "b" else (rng.integers(12, 30), 25)  # so a subdirectory's extent would differ
        WRITERS[path.suffix](path, factories.generate_events(400, *extent, seed=rng, kind=index))
        if is_test and (split_directories[1] or has_split_column):
            test_files.add(path.relative_to(root).as_posix())
        name = {"absolute": path, "relative": path.relative_to(root), "bare": path.name}[path_style]
        split = "test" if is_test else "train"
        for start_s in (0, 0.15) if has_spans else (None,):
            rows.append(
                [name, label, *([start_s, start_s + 0.1] if has_spans else []), *([split] if has_split_column else [])]
            )
    if has_table:
        header = [choose_one("file", "filepath", "Recording"), choose_one("label", "class_name", "Category")]
        header += choose_one(["start_s", "end_s"], ["Onset (sec)", "Stop (sec)"]) if has_spans else []
        header += [choose_one("split", "set", "Partition")] if has_split_column else []
        name, delimiter = choose_one(
            ("labels.csv", ","), ("labels.csv", ";"), ("labels.tsv", "\t"), ("annotations.csv", ",")
        )
        pd.DataFrame(rows, columns=header).to_csv(root / name, sep=delimiter, index=False)
    directories = [path for path in sorted(root.rglob("*")) if path.is_dir()]
    for name, content in SIDE_FILES.items():
        write_file(choose_one(root, *directories) / name, content)
    has_damaged_file = choose_one(False, True)
    if has_damaged_file:
        write_file(path.with_name("cut.bin"), b"123")
    return test_files, {"skip_bad": has_damaged_file} | choose_one({}, {"window_ms": 50}, {"roi": "2,2,30,30"})


def summarize_prediction(prediction):
    rows = [prediction, *prediction.get("windows", ())]
    probabilities = [probability for row in rows for probability in (row["probabilities"] or {}).values()]
    return prediction["file"], [(row.get("start_s"), row.get("end_s"), row["idle"]) for row in rows], probabilities


@pytest.mark.parametrize("seed", range(int(os.environ.get("EVENTSSL_TEST_LAYOUTS", 16))))
def test_random_layout_lists_every_file_isolates_test_split_and_predicts_equally_by_subdirectory(tmp_path, seed):
    root = tmp_path / "data"
    test_files, options = write_random_dataset(root, np.random.default_rng(seed))
    on_disk = sorted(path.relative_to(root).as_posix() for path in root.rglob("*") if path.is_file())
    pretrained = eventssl.pretrain(root, "pre", recipe="debug", set={"pretrain.max_steps": 1}, **options)
    model = eventssl.finetune("pre", root, "model", linear=True)

    for result in (pretrained, model):
        files = pd.read_csv(f"{result['out']}/files.csv")
        counts = result["data"]["files"]
        assert sorted(files["file"]) == on_disk
        assert len(on_disk) == counts["found"] == counts["used"] + counts["passed_over"] + counts["problems"]
        assert files.query("role != 'used'")["reason"].notna().all()
        assert set(files.query("role != 'used'")["file"].map(os.path.basename)) - {"cut.bin"} == set(SIDE_FILES)
        assert result["data"]["classes"] == ["a", "b"]
        split = pd.read_csv(f"{result['out']}/split.csv")
        assert test_files.isdisjoint(split.query("split != 'test'")["recording"].str.partition("@")[0])

    classifier = eventssl.load_encoder("model")
    if test_files:  # Compare event digests too, as the leak check does.
        test_run = eventssl.pretrain(
            [root / name for name in test_files], recipe="debug", set={"pretrain.max_steps": 1}, window_ms=50
        )
        assert set(eventssl.load_encoder(test_run["out"]).seen[:, 0].tolist()).isdisjoint(
            classifier.seen[:, 0].tolist()
        )

    all_predictions = [summarize_prediction(row) for row in eventssl.predict(classifier, root)["predictions"]]
    assert {file for file, *_ in all_predictions} == {
        str(root / name) for name in on_disk if Path(name).stem in ("cut", *map(str, range(25)))
    }
    for directory in (path for path in root.rglob("*") if path.is_dir()):
        actual = [summarize_prediction(row) for row in eventssl.predict(classifier, directory)["predictions"]]
        expected = [row for row in all_predictions if row[0].startswith(f"{directory}/")]
        assert actual == [
            (file, times, pytest.approx(probabilities, abs=1e-4)) for file, times, probabilities in expected
        ]
