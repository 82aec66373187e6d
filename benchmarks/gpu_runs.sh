#!/usr/bin/env bash
# The VGG-11 runs that need a GPU. Run it again to continue.
# bash benchmarks/gpu_runs.sh objects10|n-cars|nda DIRECTORY [options for every run, such as --minutes 2]
set -euo pipefail
study=$1 data=$2
shift 2
out=runs/gpu/$study
run_resumable() { python -m eventssl "$@" --invariant-to flip,polarity,time --resume; }

if [ "$study" = nda ]; then
  run_resumable train "$data" --recipe paper/table4-vgg11 --out "$out/nda" "$@"
  run_resumable train "$data" --recipe paper/table4-vgg11-plain --out "$out/plain" "$@"
  python -m eventssl compare "$out"/{nda,plain}
else
  labels=$([ "$study" = n-cars ] && echo 10% || echo 100%)
  run_resumable pretrain "$data" --out "$out/pretrain" "$@"
  python -m eventssl knn "$out/pretrain" "$data"
  run_resumable finetune "$out/pretrain" "$data" --labels "$labels" --out "$out/finetune" "$@"
  run_resumable train "$data" --labels "$labels" --out "$out/scratch" "$@"
  python -m eventssl compare "$out"/{finetune,scratch}
fi
