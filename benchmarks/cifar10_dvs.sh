#!/usr/bin/env bash
# Pre-training, kNN, a linear probe, fine-tuning and its baseline on CIFAR10-DVS. It needs a GPU. Run it again to continue.
# bash benchmarks/cifar10_dvs.sh DATA [options for the training runs, such as --minutes 30]
set -euo pipefail
data=$1
shift
out=runs/cifar10-dvs
run_resumable() { python -m eventssl "$@" --resume; }

run_resumable pretrain "$data" --recipe cifar10-dvs --out $out/pretrain "$@"
[ -f $out/knn/report.json ] || python -m eventssl knn $out/pretrain "$data" --out $out/knn
run_resumable finetune $out/pretrain "$data" --linear --out $out/linear
run_resumable finetune $out/pretrain "$data" --out $out/finetune "$@"
run_resumable train "$data" --like $out/pretrain --out $out/scratch "$@"
python -m eventssl compare $out/{knn,linear,finetune,scratch}
