"""Training in several processes, started by Lightning, torchrun or srun."""

import json
import os
import socket
import subprocess
import sys

import pytest
import torch

import eventssl
from eventssl.config.resolve import resolve_config
from eventssl.console import is_main_process
from eventssl.training import launch
from tests import factories
from tests.training import ddp_gradients

LOOPBACK_ENVIRONMENT = os.environ | {
    "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
    "OMP_NUM_THREADS": "1",
}
PRETRAIN_FLAGS = "--recipe=debug", "--device=cpu", "--out=run", "--json"


def find_free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def build_slurm_variables(task_index, task_count):
    """Return the environment variables that srun sets for one task."""
    task = {"SLURM_PROCID": task_index, "SLURM_LOCALID": task_index, "SLURM_NODEID": 0, "SLURM_NTASKS": task_count}
    job = {"SLURM_JOB_NAME": "train", "SLURM_STEP_ID": 0, "SLURM_NNODES": 1, "SLURM_NODELIST": "127.0.0.1"}
    return {name: str(value) for name, value in (task | job).items()}


def set_variables(monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)


def run_torchrun(*arguments):
    """Run a script or a module in two processes, and return their stdout."""
    flags = "--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={find_free_port()}"
    command = [sys.executable, "-m", "torch.distributed.run", *flags, *map(str, arguments)]
    process = subprocess.run(command, capture_output=True, text=True, env=LOOPBACK_ENVIRONMENT, timeout=300)
    assert process.returncode == 0, process.stderr[-4000:]
    return process.stdout


def test_two_processes_compute_the_same_gradients_as_one():
    run_torchrun(ddp_gradients.__file__)
    for name, expected in ddp_gradients.compute_gradients(0, 1).items():
        for rank in range(2):
            assert (torch.load(f"rank{rank}.pt")[name] - expected).norm() < 1e-4 * expected.norm(), name


@pytest.mark.slow
def test_pretrain_resume_and_knn_run_in_two_processes(two_class_dataset):
    pretrain = "pretrain", two_class_dataset, *PRETRAIN_FLAGS
    environment = LOOPBACK_ENVIRONMENT | build_slurm_variables(0, 1)
    process = factories.run_cli(*pretrain, "--epochs=2", "--devices=2", env=environment, timeout=300)
    assert process.returncode == 0, process.stderr[-4000:]
    assert json.loads(process.stdout)["steps"] == 4
    assert json.loads(run_torchrun("-m", "eventssl", *pretrain, "--epochs=4", "--resume"))["steps"] == 8
    knn = "knn", "run", two_class_dataset, "--out=knn", "--json"
    assert json.loads(run_torchrun("-m", "eventssl", *knn))["tested"] == 16


def test_pretrain_under_srun_prints_one_result(two_class_dataset):
    command = [sys.executable, "-m", "eventssl", "pretrain", two_class_dataset, *PRETRAIN_FLAGS]
    environment = LOOPBACK_ENVIRONMENT | {"MASTER_PORT": str(find_free_port())}
    tasks = [
        subprocess.Popen(command, env=environment | build_slurm_variables(index, 2), stdout=subprocess.PIPE)
        for index in range(2)
    ]
    try:
        outputs = [task.communicate(timeout=200)[0] for task in tasks]
    finally:
        for task in tasks:
            task.kill()
    assert [task.returncode for task in tasks] == [0, 0]
    assert json.loads(outputs[0])["steps"] == 10
    assert outputs[1] == b""


def test_slurm_job_of_one_task_starts_the_processes_itself(monkeypatch):
    set_variables(monkeypatch, build_slurm_variables(0, 1))
    strategy = launch._build_fabric(torch.device("cpu"), 2, scale_loss=False, find_unused_parameters=False).strategy
    assert (strategy.world_size, strategy.cluster_environment.creates_processes_externally) == (2, False)


def test_default_batch_size_scales_with_the_process_count_and_an_explicit_one_does_not(monkeypatch, tmp_path):
    def resolve_batch_size(**options):
        return resolve_config(options, "pretrain").pretrain.batch_size

    assert resolve_batch_size() == 128
    assert resolve_batch_size(devices=4) == 512
    assert resolve_batch_size(devices=4, batch_size=128) == 128
    (tmp_path / "custom.yaml").write_text("pretrain: {batch_size: 96}")
    set_variables(monkeypatch, build_slurm_variables(1, 8))
    assert resolve_batch_size() == 1024
    assert resolve_batch_size(recipe="custom.yaml") == 96
    assert resolve_batch_size(recipe="paper") == 256


def test_slurm_task_that_sees_one_gpu_uses_it(monkeypatch):
    set_variables(monkeypatch, build_slurm_variables(3, 4))
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    _, local_devices = launch._detect_distributed_environment(torch.device("cuda", 0), 1)
    assert local_devices[3] == torch.device("cuda", 0)


@pytest.mark.parametrize(("rank", "task_index"), [(0, 1), (1, 0)])
def test_torchrun_rank_decides_the_main_process_inside_srun(monkeypatch, rank, task_index):
    torchrun_variables = {"TORCHELASTIC_RUN_ID": "job", "RANK": str(rank), "LOCAL_RANK": "0"}
    set_variables(monkeypatch, build_slurm_variables(task_index, 2) | torchrun_variables)
    assert is_main_process() == (rank == 0)


def test_only_the_main_process_writes_reports(classifier_run, two_class_dataset, monkeypatch, tmp_path):
    set_variables(monkeypatch, build_slurm_variables(1, 2))
    assert eventssl.inspect(two_class_dataset, "inspection") == {}
    assert eventssl.analyze(classifier_run, two_class_dataset, "analysis") == {}
    assert eventssl.compare(classifier_run) == {}
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"layers": "64p 128p 512"}, torch.bfloat16),
        ({"layers": "64p 128"}, None),
        ({"layers": "64s 256"}, None),
        ({"layers": "64p 264"}, None),
        ({"layers": "64p 256", "neuron": {"kind": "psn"}}, None),
    ],
)
def test_avx2_trains_in_16_bits_only_where_numba_runs_every_layer(monkeypatch, settings, expected):
    monkeypatch.setattr(launch, "has_bfloat16", lambda device: False)
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX2")
    assert launch.select_autocast_dtype(torch.device("cpu"), eventssl.build_encoder("small", **settings)) is expected
