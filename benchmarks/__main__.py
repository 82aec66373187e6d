"""Print the performance table for this machine: python -m benchmarks N_CARS_DIRECTORY [ROW ...]"""

import argparse
from functools import partial

import torch

from . import limits, networks, pipeline, probes
from .networks import Workload
from .timing import TABLE_HEADER, TableRow

_train_on_cpu = networks.benchmark_cpu_training
CPU_BENCHMARKS = {
    "cpu-recipe": networks.benchmark_cpu_recipe,
    "small": partial(_train_on_cpu, workload=Workload("small", 32, 4, 64), measure_memory=True),
    "vgg48": partial(_train_on_cpu, workload=Workload("vgg11", 48, 10, 16), measure_memory=True),
    "vgg128": partial(_train_on_cpu, workload=Workload("vgg11", 128, 10, 4)),
    "resnet19": partial(_train_on_cpu, workload=Workload("resnet19", 48, 10, 4, simsiam=False)),
    "sew-resnet18": partial(_train_on_cpu, workload=Workload("sew-resnet18", 128, 4, 16)),
    "qkformer": partial(_train_on_cpu, workload=Workload("qkformer", 64, 4, 16)),
    "features1": partial(networks.benchmark_feature_extraction, workload=Workload("vgg11", 48, 10, 1)),
    "features256": partial(networks.benchmark_feature_extraction, workload=Workload("vgg11", 48, 10, 256)),
    "probe": probes.benchmark_linear_probe,
    "views": pipeline.benchmark_views,
    "preparation": pipeline.benchmark_preparation,
    "overhead": pipeline.benchmark_loop_overhead,
    "launch": pipeline.benchmark_startup,
}
GPU_BENCHMARKS = {
    "gpu48": partial(networks.benchmark_gpu_training, workload=Workload("vgg11", 48, 10, 256, "cuda")),
    "gpu128": partial(networks.benchmark_gpu_training, workload=Workload("vgg11", 128, 10, 64, "cuda")),
    "gpu-memory": partial(networks.benchmark_gpu_memory, workload=Workload("vgg11", 128, 10, 256, "cuda")),
}
BENCHMARKS = CPU_BENCHMARKS | GPU_BENCHMARKS | limits.SCALE_BENCHMARKS


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="N-Cars, or a subset of it")
    parser.add_argument("rows", nargs="*", help=f"default: those for this device. Any of {' '.join(BENCHMARKS)}")
    arguments = parser.parse_args()
    has_gpu = torch.cuda.is_available()
    torch.backends.cudnn.benchmark = True
    gpu_name = torch.cuda.get_device_name() if has_gpu else "no GPU"
    print(f"torch {torch.__version__}, {torch.get_num_threads()} threads, {gpu_name}\n\n{TABLE_HEADER}")
    for name in arguments.rows or (GPU_BENCHMARKS if has_gpu else CPU_BENCHMARKS | GPU_BENCHMARKS):
        can_run = has_gpu or name not in GPU_BENCHMARKS
        for row in BENCHMARKS[name](arguments.data) if can_run else [TableRow(name, "not measured")]:
            print(row, flush=True)
        torch.cuda.empty_cache()


if __name__ == "__main__":
    main()
