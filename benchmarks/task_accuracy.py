"""The accuracy of keypoints, detection and anomaly detection: python -m benchmarks.task_accuracy DATA OUT

DATA holds `eyes` (3ET+), `scenes` (composite) and `digits8`. The runs stay in OUT. With the default budgets it takes
about three hours.
"""

import argparse
import statistics
from pathlib import Path

import eventssl

from .anomaly import measure_aurocs

EYE_DOWNSCALING = 8  # The 3ET challenge measures in pixels of 80x60, and the sensor has 640x480.
DIGIT_COUNT = 8


def format_keypoint_scores(scores):
    fraction = scores["within_px"][str(10 * EYE_DOWNSCALING)]
    return f"{scores['mean_error_px'] / EYE_DOWNSCALING:.2f} px of 80x60, {fraction:.1%} within 10"


def format_detection_scores(scores):
    return f"mAP50 {scores['map50']:.3f}, mAP {scores['map']:.3f}"


# Each dataset's title, its small budget of labels, its baseline without learning, and the format of its scores.
LOCALIZATION_STUDIES = {
    "eyes": ("`eyes`", 200, "centroid", format_keypoint_scores),
    "scenes": ("`scenes`, composite", "10%", "event_clusters", format_detection_scores),
}


def build_budget_options(section, minutes, step_count):
    if step_count:
        return {"set": {f"{section}.max_steps": step_count, f"{section}.epochs": None, f"{section}.minutes": None}}
    return {"minutes": minutes}


def run_localization_study(name, arguments):
    """Yield the cells of a row for each budget of labels."""
    title, label_budget, baseline, format_scores = LOCALIZATION_STUDIES[name]
    data = arguments.data / name
    encoder = arguments.out / name / "encoder"
    budget = build_budget_options("pretrain", arguments.pretrain_minutes, arguments.pretrain_steps)
    eventssl.pretrain(data, encoder, recipe=arguments.recipe, **budget)
    for labels in (None, label_budget):
        directory = arguments.out / name / ("few" if labels else "all")
        options = {"labels": labels, **build_budget_options("supervised", arguments.minutes, arguments.steps)}
        tuned = eventssl.finetune(encoder, data, directory / "finetuned", **options)
        scratch = eventssl.train(data, directory / "scratch", like=encoder, **options)
        yield f"{title}, {labels or 'all'} labels", *map(format_scores, (tuned, scratch, tuned["baselines"][baseline]))


def run_anomaly_study(name, arguments):
    """Yield the cells of one row. Each digit's encoder is pre-trained on that digit alone."""
    aurocs = [
        measure_aurocs(arguments.data / name, str(digit), arguments.anomaly_steps, arguments.out / name / str(digit))
        for digit in range(DIGIT_COUNT)
    ]
    means = map(statistics.mean, zip(*aurocs, strict=True))
    yield "`digits8`, one digit is normal", *(f"AUROC {mean:.3f}" for mean in means)


STUDIES = {"eyes": run_localization_study, "scenes": run_localization_study, "digits8": run_anomaly_study}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--only", nargs="+", choices=STUDIES, default=list(STUDIES))
    parser.add_argument("--recipe", default="localization", help="for keypoints and detection")
    parser.add_argument("--pretrain-minutes", type=float, default=5)
    parser.add_argument("--minutes", type=float, default=20, help="of each supervised run")
    parser.add_argument("--pretrain-steps", type=int, help="replaces --pretrain-minutes")
    parser.add_argument("--steps", type=int, help="replaces --minutes")
    parser.add_argument("--anomaly-steps", type=int, default=300, help="of each digit's pre-training")
    arguments = parser.parse_args()
    print("| data | pre-trained | from scratch; for anomalies, untrained | without learning |\n|---|---|---|---|")
    for name in arguments.only:
        for cells in STUDIES[name](name, arguments):
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
