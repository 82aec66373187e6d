"""Run the manual's `sh` and `python` blocks in order, on small generated data and with a budget of two steps."""

import json
import re
import runpy
import shlex
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import eventssl
from eventssl import cli
from eventssl.config import resolve
from tests import factories
from tests.data.target_helpers import write_dot_dataset
from tests.tasks.blobs import generate_blob, write_labelled_recordings

ROOT = Path(__file__).parent.parent
PAGES = [
    "docs/data.md",
    "docs/datasets.md",
    "docs/recipes.md",
    "docs/models.md",
    "docs/labelling.md",
    "docs/evaluation.md",
    "docs/tasks.md",
    "docs/python.md",
    "docs/extending.md",
    "docs/export.md",
    "docs/live.md",
    "docs/chip.md",
    "docs/clusters.md",
    "README.md",
]
FAST_SETTINGS = {
    "encoder.layers": "16p 16p 32",
    "method.hidden": 32,
    "method.output": 32,
    "analysis.hessian_steps": 5,
    "pretrain.max_steps": 2,
    "supervised.max_steps": 2,
    "supervised.batch_size": 8,
}


@pytest.fixture(autouse=True)
def fast_recipes(monkeypatch):
    load_settings = resolve.load_recipe_settings
    monkeypatch.setattr(
        resolve, "load_recipe_settings", lambda *args, **kwargs: load_settings(*args, **kwargs) | FAST_SETTINGS
    )


@pytest.fixture
def run_command(monkeypatch, capsys):
    def run_line(line):
        monkeypatch.setattr(sys, "argv", shlex.split(line, comments=True))
        with pytest.raises(SystemExit) as exit_info:
            cli.main()
        assert exit_info.value.code == 0, f"{line}\n{capsys.readouterr().err[-999:]}"

    return run_line


def read_code_blocks(page):
    """Return (language, code) for each fenced block of the page."""
    return re.findall(r"```(\w+)\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


@pytest.mark.slow
def test_manual_code_blocks_run_and_agree_with_the_library(tmp_path, run_command):
    for name in ("recordings", "pool"):
        factories.write_split_dataset(tmp_path / name)
    factories.write_file(
        tmp_path / "drives/a.raw",
        factories.EVT3_HEADER + factories.encode_evt3_words(factories.generate_events(9000, 1280, 720, 1_000_000)),
    )
    write_dot_dataset(tmp_path / "pupils")
    write_labelled_recordings(tmp_path / "readings", "value", [(generate_blob(x), x) for x in range(6, 26)])
    replay_events = factories.generate_events(2000, length_us=600_000, kind=0)
    factories.write_aedat4(replay_events, tmp_path / "replay.aedat4", (34, 34))
    factories.write_n_caltech101(tmp_path / "data/n-caltech101")
    factories.write_cifar10_dvs(tmp_path / "data/cifar10-dvs")

    namespace = {}
    command_count = 0
    for page in PAGES:
        for language, block in read_code_blocks(page):
            if language == "yaml":
                factories.write_file(tmp_path / block.split()[1], block)
            elif language == "python":
                exec(block, namespace)
            for line in block.splitlines() if language == "sh" else ():
                run_command(line)
                command_count += 1
    assert command_count > 20
    assert namespace["last_rows"][-1]["probability"] == pytest.approx(pd.read_csv("replay.csv")["probability"].iloc[-1])

    path = tmp_path / "recordings/test/across/0.bin"
    encoder = eventssl.load_encoder("runs/classifier")
    events = eventssl.read_events(path)
    frames = eventssl.read_frames(encoder, path)
    whole_sensor_frames = eventssl.read_frames("runs/whole-sensor", path)
    documented_frames = namespace["make_frames"](*(events[name] for name in "xytp"))
    for axes in ((2, 3), (0, 1, 3)):  # equal in time; in space, up to where events fall within their pixels
        assert abs(documented_frames.sum(axes) - whole_sensor_frames[0].numpy().sum(axes)).sum() <= (
            0 if axes == (2, 3) else 0.2 * len(events)
        )
    assert namespace["stepped"](frames.numpy()) == pytest.approx(encoder.classify(frames).detach().numpy(), abs=1e-3)
    assert namespace["scaled"](frames[0].numpy()) == pytest.approx(encoder.scaled(frames)[0].numpy(), abs=1e-5)


def write_real_long_recordings(data_directory, root):
    paths = np.random.default_rng(0).permutation(sorted((data_directory / "digits8").glob("[tT]rain/*/*.bin")))[:240]
    return {
        f"{index}.dat": factories.write_concatenated_recording(
            root / f"{index}.dat", [(eventssl.read_events(p), p.parent.name) for p in file_paths], 300_000
        )
        for index, file_paths in enumerate(np.array_split(paths, 3))
    }


@pytest.mark.parametrize("recordings", ["generated", "real"])
def test_tutorial_runs_from_unlabelled_recordings_to_a_stream(recordings, request, tmp_path, run_command, browser_page):
    root = tmp_path / "hours"
    spans = (
        write_real_long_recordings(request.getfixturevalue("real_data_directory"), root)
        if recordings == "real"
        else factories.write_long_recordings(root, clips=40)
    )
    labels = []
    for line in [
        line
        for language, block in read_code_blocks("docs/tutorial.md")
        if language == "sh"
        for line in block.splitlines()
    ]:
        run_command(line)
        if "--pick" in line:
            output_directory = tmp_path / line.split()[-1]
            browser_page.goto((output_directory / "report.html").as_uri())
            for pick in pd.read_csv(output_directory / "picks.csv").query("label.isna()").itertuples():
                _, _, label = min(spans[pick.file], key=lambda span: abs(span[0] + span[1] - pick.start_s - pick.end_s))
                browser_page.keyboard.press("Enter")
                browser_page.keyboard.insert_text(label)
                browser_page.keyboard.press("Enter")
                labels.append((pick.file, pick.start_s, label))
            with browser_page.expect_download() as download:
                browser_page.click("#save")
            download.value.save_as("labels.csv")

    table = pd.read_csv("labels.csv", dtype={"label": str})
    assert len(set(labels)) == 150
    assert sorted(zip(table["file"], table["start_s"], table["label"], strict=True)) == sorted(labels)
    first, second = (pd.read_csv(f"runs/model{number}/split.csv").set_index("recording")["split"] for number in (1, 2))
    assert (len(first), len(second)) == (100, 150)
    assert second[first.index].equals(first)
    assert 15 < json.loads(Path("runs/model2/report.json").read_text())["tested"] == (second == "test").sum() < 45
    rows = pd.read_csv("predictions.csv")
    assert 0.15 < rows["idle"].mean() < 0.6
    assert rows["label"].isna().equals(rows["idle"])
    assert rows.groupby("file")["start_s"].is_monotonic_increasing.all()
    namespace = {}
    exec(dict(read_code_blocks("docs/tutorial.md"))["python"], namespace)
    assert namespace["row"]["end_s"] > 1


def test_research_tutorial_produces_its_tables(tmp_path, run_command):
    """A small generated dataset replaces `simulated`."""
    factories.write_split_dataset(tmp_path / "few")
    namespace = {}
    for language, block in read_code_blocks("docs/research.md"):
        if language == "python":
            exec(block.replace("simulated", "few"), namespace)
        for line in block.splitlines() if language == "sh" else ():
            run_command(line.replace("simulated", "few"))
    runs = pd.read_csv("runs/choice/table.csv").set_index("encoder")["runs"].to_dict()
    assert runs == {"small, simsiam": 2, "small, byol": 2, "small, plif, simsiam": 2}
    assert r"\pm" in Path("runs/table/table.tex").read_text()


def test_localization_tutorial_learns_points_and_boxes(run_command):
    namespace = {}
    for language, block in read_code_blocks("docs/localization.md"):
        if language == "python":
            exec(block, namespace)
        for line in block.splitlines() if language == "sh" else ():
            run_command(line + " --size 32x24 --set supervised.max_steps=40" * ("--minutes" in line))
    points, boxes = (json.loads(Path(f"runs/{name}/report.json").read_text()) for name in ("points", "boxes"))
    assert points["mean_error_px"] < points["baselines"]["centroid"]["mean_error_px"] / 2
    assert boxes["map50"] > 0.2 > boxes["baselines"]["untrained"]["map50"]
    assert "the worst cases" in Path("runs/points/report.html").read_text("utf-8")
    assert set(pd.read_csv("found.csv")["label"].dropna()) <= {"ring", "disc"}

    events = eventssl.read_events("shapes/0.npy")
    stream = eventssl.Stream("runs/points")
    windows = eventssl.predict("runs/points", "shapes/0.npy")["predictions"][0]["windows"]
    assert [row["points"] for row in stream.push(events) + stream.flush()] == [row["points"] for row in windows]
    row = namespace["row"]
    assert (row["x"], row["y"]) == pytest.approx(pd.read_csv("points.csv").loc[10, ["x", "y"]].tolist(), abs=10)


def test_reference_pages_match_the_generator(monkeypatch):
    monkeypatch.undo()  # the recipes as they are shipped
    generator = runpy.run_path(str(ROOT / "docs/reference/generate.py"))
    for name in generator["PAGES"]:
        written = (ROOT / "docs/reference" / name).read_text("utf-8")
        assert written == generator["render_page"](name), "run python docs/reference/generate.py"


def test_links_between_pages_resolve():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            linked = page.parent / target if target else page
            assert linked.exists(), f"{page.name}: {target}"
            if anchor:
                titles = re.findall(r"(?m)^#+ (.*)", linked.read_text("utf-8"))
                assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles], page
