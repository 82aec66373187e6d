"""Choices in the `cpu` recipe, scored on the training split.

python -m benchmarks.ablation STUDY DATA [--minutes 1 | --steps 300] [--seeds 2] [--invariant-to ...]

A pre-trained encoder is scored by kNN with k=20, cross-validated over five folds of neighbouring files. A classifier is
scored on a validation split of a quarter. `--only` takes a regular expression for the variants' names.
"""

import argparse
import re
import statistics
import tempfile

import numpy as np

import eventssl
from eventssl.commands.datasets import prepare_evaluation_dataset
from eventssl.config.inputs import discover_validated_dataset
from eventssl.config.resolve import resolve_config
from eventssl.evaluation.features import extract_features
from eventssl.evaluation.knn import KnnSettings, evaluate_knn
from eventssl.evaluation.protocol import build_recording_labels_and_groups

NO_EVENT_VIEWS = {"time_crop": 1, "zoom": (1, 1), "drop": 0, "polarity": False, "follow": False}
STUDIES = {
    "parts": {
        "the recipe": {},
        "without crops": {"method.crops.count": 0, "pretrain.views.part": 0.5},
        "without whitening": {"encoder.whiten": 0},
        "with a 1x1 readout": {"encoder.grid": 1},
        "with one frame a step": {"framing.steps": 2, "framing.bins_per_step": 24},
        "with views that do not adapt": {"pretrain.views.adaptive": False},
        "without event views": {"pretrain.views": NO_EVENT_VIEWS},
    },
    "choices": {
        "the recipe": {},
        **{name: {"method.name": name} for name in ("byol", "simclr", "vicreg")},
        **{kind: {"encoder.neuron.kind": kind} for kind in ("plif", "psn", "if")},
        **{name: {"encoder.name": name} for name in ("sew-resnet18", "qkformer", "vgg11")},
        "a small SEW network": {"encoder.layers": "64p sew128s 512"},
        "a small transformer": {"encoder.layers": "64p 128p qk128h2 512"},
    },
    "scale": {
        "the recipe": {},
        "half as wide": {"encoder.layers": "32p 64p 256"},
        "twice as wide": {"encoder.layers": "128p 256p 1024"},
        "five layers": {"encoder.layers": "64p 128 128p 256 512"},
        "48 px": {"framing.size": 48},
        "four steps": {"framing.steps": 32, "encoder.stack": 8, "method.crops.part": 0.25},
    },
    "precision": {"mixed": {}, "float32": {"pretrain.precision": "float32"}},
    "supervised": {
        "the recipe": {},
        "in float32": {"supervised.precision": "float32"},
        "without the top layer": {"encoder.top": None},
        "with CutMix": {"supervised.loss.cutmix": 0.5},
        "with TET on whole clips": {"supervised.loss.tet": True, "supervised.views.part": 1},
        "without smoothing": {"supervised.loss.smoothing": 0},
        "with weight averaging of 0.99": {"supervised.average": 0.99},
    },
}


def compute_cross_validated_knn(run, data):
    model = eventssl.load_encoder(run)
    recipe = resolve_config({}, "supervised", None, model, data)
    prepared = prepare_evaluation_dataset(discover_validated_dataset(data, recipe), recipe, model)
    train_indices = prepared.get_recording_indices("train")
    features = extract_features(model, prepared.clips.select_recordings(train_indices))
    label_set = build_recording_labels_and_groups(prepared).select_recordings(train_indices)
    folds = label_set.create_selection_folds(np.arange(len(train_indices)))
    return evaluate_knn(features, label_set, folds, KnnSettings(k=20)).scores["top1"]


def build_budget_settings(arguments):
    """Return the training settings for `--steps` or, without it, `--minutes`."""
    if arguments.steps:
        return {"max_steps": arguments.steps, "min_steps": arguments.steps, "epochs": 1, "minutes": None}
    return {"minutes": arguments.minutes}


def evaluate_variant(arguments, overrides, seed):
    """Train with these setting `overrides`. Return the top-1 accuracy and the number of steps."""
    options = {"recipe": "cpu", "seed": seed, "invariant_to": arguments.invariant_to}
    budget = build_budget_settings(arguments)
    with tempfile.TemporaryDirectory() as run:
        if arguments.study == "supervised":
            settings = {"data.val_fraction": 0.25, "supervised.validations": 1, "supervised": budget}
            result = eventssl.train(arguments.data, run, set=settings | overrides, **options)
            return result["val_top1"], result["steps"]
        settings = {"data.val_fraction": 0, "pretrain": budget}
        result = eventssl.pretrain(arguments.data, run, set=settings | overrides, **options)
        return compute_cross_validated_knn(run, arguments.data), result["steps"]


def format_mean_and_std(values):
    return f"{statistics.mean(values):.1f}" + (f" ± {statistics.stdev(values):.1f}" if values[1:] else "")


def build_argument_parser(description, default_minutes):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--minutes", type=float, default=default_minutes)
    parser.add_argument("--steps", type=int)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--only", type=re.compile, default="")
    parser.add_argument("--invariant-to")
    return parser


def main():
    parser = build_argument_parser(__doc__, 1)
    parser.add_argument("study", choices=STUDIES)
    parser.add_argument("data")
    arguments = parser.parse_args()
    for name, overrides in STUDIES[arguments.study].items():
        if arguments.only.search(name):
            runs = [evaluate_variant(arguments, overrides, seed) for seed in range(arguments.seeds)]
            top1 = format_mean_and_std([100 * accuracy for accuracy, _ in runs])
            print(f"| {name} | {top1} | {statistics.mean(steps for _, steps in runs):.0f} |", flush=True)


if __name__ == "__main__":
    main()
