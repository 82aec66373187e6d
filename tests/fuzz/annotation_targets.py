"""Fuzz targets for label tables, lists, documents and other side files, in a dataset of four recordings."""

from functools import cache
from pathlib import Path

from eventssl.data.annotations.load import load_annotations
from eventssl.data.discovery.manifest import Manifest, NonEventFileInventory
from eventssl.data.settings import DataSettings

from .targets import FuzzTarget

_RECORDING_NAMES = ("x/a.dat", "x/b.dat", "y/c.dat", "y/d.dat")
_KEYWORDS = "file label split group start_s end_s duration_ms is_test train val test NA 'null 0;1 1:02 1e9 a ../ ::"
_SYNTAX = "[ ] { } &a *a !!set --- \\ud800 \\u0000 \u00a0 \u0661 \u00b2"
_TOKENS = tuple(token.encode() for token in (*_RECORDING_NAMES, *_KEYWORDS.split(" "), *_SYNTAX.split(" ")))
_get_settings = cache(lambda: DataSettings(gaps="background"))


def parse_side_file(path: Path) -> None:
    """Load the annotations of a dataset whose only side file is `path`. No recording is opened."""
    root = path.absolute().parent
    inventory = NonEventFileInventory(candidate_tables=(path.absolute().as_posix(),))
    sources = tuple((root / name).as_posix() for name in _RECORDING_NAMES)
    annotations = load_annotations(Manifest("fuzz", sources, root, root.as_posix(), inventory), _get_settings())
    assert {recording.source for recording in annotations.recordings} == set(sources)
    assert all(r.span.start_us < r.span.stop_us for r in annotations.recordings if r.span), "a span is empty"
    annotations.require_unambiguous_annotations()


def _build_target(file_name: str, *seeds: str) -> FuzzTarget:
    return FuzzTarget(file_name, lambda _: [seed.encode() for seed in seeds], parse_side_file, _TOKENS)


TARGETS = {
    "label_table": _build_target(
        "labels.csv",
        "file,label,start_s,end_s,group,split\nx/a.dat,p,0.5,1:02,al,train\nx/a.dat,q,70,71,,\nc,NA,,,bo,test\n",
        'Title\n\nPath;Class;onset_ms;duration_ms;is_test\n"x\\a.dat";1;2,5;30;0\nd.dat;2;0;9;1\n',
    ),
    "file_list": _build_target("test.txt", "x/a.dat 0\ny/c.dat 1\n", "# list\na.dat\nd\n", "a.dat,train\nb.dat,test\n"),
    "recording_table": _build_target(
        "a_labels.csv", "label,start_s,end_s\np,0,1\nq,2,3\n", "class,startTime_usec,endTime_usec\n1,70,90\n"
    ),
    "split_json": _build_target(
        "splits.json",
        '{"train": ["a.dat", "c.dat"], "test": {"x": ["b.dat"]}}',
        '[{"file": "a.dat", "label": 1, "split": "test"}, {"file": "c.dat", "label": [2], "split": "val"}]',
        '{"a.dat": "train", "b.dat": "test"}',
    ),
    "split_yaml": _build_target(
        "splits.yaml", "train: [a.dat, c]\ntest:\n- x/b.dat\n", "a.dat: {split: test, subject: al}\n"
    ),
    "split_toml": _build_target("splits.toml", "train = ['a.dat']\n[test]\nfiles = [\"b.dat\"]\n"),
    "side_file": _build_target(
        "info.json", '{"a.dat": {"seconds": 3}, "b.dat": {"seconds": 4}}', "file,camera\na.dat,left\nb.dat,right\n"
    ),
}
