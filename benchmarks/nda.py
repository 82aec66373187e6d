"""The paper's Table 3 on the `cpu` network: supervised training under each policy, and `analyze` of each.

python -m benchmarks.nda DATA [--minutes 5 | --steps 2500] [--seeds 2] [--invariant-to ...]
"""

import tempfile

import eventssl

from .ablation import NO_EVENT_VIEWS, build_argument_parser, build_budget_settings, format_mean_and_std

POLICIES = {
    "none": {"policy": "none"},
    "photometric": {"policy": "photometric"},
    **{f"M{m}N{n}": {"policy": "nda", "m": m, "n": n} for m, n in [(1, 1), (1, 2), (2, 2), (3, 3)]},
}
WEAK_REGULARISATION = {"muon_lr": 0.015, "weight_decay": 0.05}
ANALYSIS = {"recordings": 500, "noise": [0.03], "noise_draws": 3}


def evaluate_policy(arguments, policy, seed):
    """Train under one augmentation policy, and return the table's figures by name."""
    loss = {"cutmix": int(policy["policy"] == "nda"), "smoothing": 0}
    supervised = build_budget_settings(arguments) | {"views": NO_EVENT_VIEWS | policy, "loss": loss}
    settings = {"supervised": supervised | WEAK_REGULARISATION, "data.val_fraction": 0, "encoder.top": None}
    options = {"recipe": "cpu", "seed": seed, "invariant_to": arguments.invariant_to}
    with tempfile.TemporaryDirectory() as directory:
        run = eventssl.train(arguments.data, f"{directory}/run", set=settings, **options)
        analysis = eventssl.analyze(run["out"], arguments.data, f"{directory}/analysis", set={"analysis": ANALYSIS})
    rates = analysis["firing_rates"].values()
    clean, noisy = analysis["noise"]
    return {
        "test top-1": 100 * run["top1"],
        "last training loss, in hundredths": 100 * run["loss"],
        "firing rate": 100 * sum(rates) / len(rates),
        "energy": analysis["energy_uj"],
        "top eigenvalue": analysis["hessian"]["eigenvalues"][0],
        "trace": analysis["hessian"]["trace"],
        "points lost to noise": 100 * (clean["top1"] - noisy["top1"]),
    }


def main():
    parser = build_argument_parser(__doc__, 5)
    parser.add_argument("data")
    arguments = parser.parse_args()
    for name in filter(arguments.only.search, POLICIES):
        runs = [evaluate_policy(arguments, POLICIES[name], seed) for seed in range(arguments.seeds)]
        figures = (f"{key} {format_mean_and_std([run[key] for run in runs])}" for key in runs[0])
        print(f"{name}:", "; ".join(figures), flush=True)


if __name__ == "__main__":
    main()
