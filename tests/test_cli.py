import json
import subprocess
import sys

import pytest

from eventssl import cli


@pytest.fixture
def run_cli(monkeypatch, capsys):
    def call_main(*arguments):
        monkeypatch.setattr(sys, "argv", ["eventssl", *map(str, arguments)])
        with pytest.raises(SystemExit) as raised:
            cli.main()
        return raised.value.code, *capsys.readouterr()

    return call_main


def test_help_imports_nothing_heavy():
    process = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "eventssl", "--help"], capture_output=True, text=True
    )
    assert "pretrain" in process.stdout
    assert not {"torch", "numpy", "pydantic"} & {
        line.rpartition("|")[2].strip() for line in process.stderr.splitlines()
    }


def test_json_flag_prints_only_the_result_to_stdout(run_cli, pretrained_run, two_class_dataset):
    exit_code, stdout, stderr = run_cli("knn", pretrained_run, two_class_dataset, "--json")
    result = json.loads(stdout)
    assert (exit_code, result["out"][:9]) == (0, "runs/knn-")
    assert 0 <= result["baselines"]["untrained"]["top1"] <= 1
    assert "56 recordings" in stderr


@pytest.mark.parametrize(
    ("command_line", "expected"),
    [
        ("pretrain {data} {data}/train --recipe debug --invariant-to flip,polarity --epochs 1", "validation kNN"),
        ("finetune {model} {data} --linear --labels 50%", "linear with 20 labels"),
        ("train {data} --like {model}", "from scratch"),
        ("sweep {model} {data} --labels 4 --seeds 1", "With 4 labels"),
        ("analyze {model} {data}", "Hessian trace"),
        ("export {model} --format nir -o m.nir", "Wrote m.nir"),
        ("embed {model} {data} -o f.npz", "56 recordings"),
        ("predict {model} {data}/test/across/0.bin", "probability"),
        ("inspect {data}", "34x34, from the data's extent"),
        ("compare {model}", "linear"),
        ("cache list", "caches"),
    ],
)
def test_command_prints_its_summary(run_cli, classifier_run, two_class_dataset, command_line, expected):
    exit_code, stdout, stderr = run_cli(*command_line.format(model=classifier_run, data=two_class_dataset).split())
    assert exit_code == 0, stderr
    assert expected in stdout


@pytest.mark.parametrize(
    ("command_line", "cause"),
    [
        ("pretrain nowhere", "nowhere does not exist"),
        ("pretrain {data} --set pretrain.lrr=1", "did you mean 'pretrain.lr'"),
        ("pretrain {data} --recipe fast", "no recipe 'fast'"),
        ("pretrain {data} --encoder vgg12", "unknown encoder"),
        ("pretrain {data} --method dino", "unknown method"),
        ("pretrain {data} --invariant-to mirror", "'flip'"),
        ("pretrain {data} --batch-size 1", "batch_size cannot be 1"),
        ("pretrain {data} --device tpu", "cannot use the device"),
        ("pretrain {data} --size 4", "at least 8 px"),
        ("pretrain {data}/train/across/0.bin", "--window-ms"),
        ("pretrain {data} --resume", "--resume needs --out"),
        ("pretrain {data} --out {model}", "already exists"),
        ("finetune {model} {data}/train/across", "needs labels"),
        ("finetune {model} {data} --labels 999", "from 2"),
        ("knn {data} {data}", "holds no encoder"),
        ("download mnist here", "unknown dataset"),
    ],
)
def test_invalid_input_exits_2_with_its_cause_and_writes_nothing(
    run_cli, pretrained_run, two_class_dataset, tmp_path, command_line, cause
):
    exit_code, stdout, stderr = run_cli(*command_line.format(model=pretrained_run, data=two_class_dataset).split())
    assert (exit_code, stdout) == (2, "")
    assert cause in stderr.partition("error: ")[2]
    assert not list(tmp_path.iterdir())
