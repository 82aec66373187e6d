"""Anomaly detection with each class in turn as the normal one: python -m benchmarks.anomaly DATA [--steps 300]

DATA has classes, and a test split. Each encoder is pre-trained on the normal class's training recordings alone.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

import eventssl
from eventssl.data.dataset import load_dataset
from eventssl.data.settings import DataSettings


def measure_aurocs(data, normal_class, step_count, output_directory):
    """Return the test AUROC of the pre-trained encoder, of the untrained one and of raw frames."""
    settings = {"pretrain.minutes": None, "pretrain.max_steps": step_count}
    encoder = output_directory / "encoder"
    eventssl.pretrain(
        data, encoder, recipe="cpu", task="anomaly", normal_classes=normal_class, batch_size=64, set=settings
    )
    result = eventssl.finetune(encoder, data, output_directory / "model")
    return [result["auroc"], *(result["baselines"][name]["auroc"] for name in ("untrained", "raw_frames"))]


def print_row(name, aurocs):
    print(f"| {name} | {' | '.join(f'{auroc:.3f}' for auroc in aurocs)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--steps", type=int, default=300, help="of each pre-training run")
    arguments = parser.parse_args()
    print("| normal class | pre-trained | untrained | raw frames |\n|---|---|---|---|")
    rows = []
    for name in load_dataset(arguments.data, DataSettings()).classes:
        with tempfile.TemporaryDirectory() as directory:
            rows.append(measure_aurocs(arguments.data, name, arguments.steps, Path(directory)))
        print_row(name, rows[-1])
    print_row("mean", map(statistics.mean, zip(*rows, strict=True)))


if __name__ == "__main__":
    main()
