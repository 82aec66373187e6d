from pathlib import Path
from unittest.mock import Mock

import pandas as pd
import pytest
import yaml
from pytorch_lightning.loggers import CSVLogger, MLFlowLogger

import eventssl
from eventssl import EventSSLError
from eventssl.runs.tracker import ExperimentTracker


@pytest.fixture
def mlflow(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/store.db")
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    return pytest.importorskip("mlflow")


@pytest.fixture
def wandb(tmp_path, monkeypatch):
    for name, value in {"MODE": "offline", "ERROR_REPORTING": "false", "CONSOLE": "off"}.items():
        monkeypatch.setenv(f"WANDB_{name}", value)
    for name in ("CACHE", "CONFIG", "DATA"):
        monkeypatch.setenv(f"WANDB_{name}_DIR", str(tmp_path / "home"))
    return pytest.importorskip("wandb")


def log_loss(logger, directory_name, loss):
    tracker = ExperimentTracker(logger)
    with tracker.track_run(Path(directory_name), {"stage": directory_name}):
        tracker.log_metrics({"loss": loss}, 1)


def test_lightning_logger_receives_settings_losses_and_score(two_class_dataset, pretrained_run):
    result = eventssl.finetune(pretrained_run, two_class_dataset, "run", logger=CSVLogger("logs", "", "."))
    logged = pd.read_csv("logs/metrics.csv")
    assert logged["loss"].dropna().tolist() == pytest.approx(pd.read_csv("run/metrics.csv")["loss"].tolist())
    assert logged["test/top1"].dropna().tolist() == [result["top1"]]
    assert yaml.safe_load(Path("logs/hparams.yaml").read_text())["recipe.supervised.batch_size"] == 16


def test_failing_logger_does_not_stop_the_run(two_class_dataset, capsys):
    class FailingLogger(CSVLogger):
        def log_metrics(self, metrics, step):
            raise ConnectionError("it is down")

    assert eventssl.pretrain(two_class_dataset, "run", recipe="debug", logger=FailingLogger("logs"))["steps"] == 10
    assert "it is down" in capsys.readouterr().err
    with pytest.raises(EventSSLError, match="wandb or mlflow"):
        eventssl.pretrain(two_class_dataset, "other", logger="comet")


def test_mlflow_keeps_one_run_across_a_resume(two_class_dataset, mlflow):
    eventssl.pretrain(two_class_dataset, "run", recipe="debug", logger="mlflow", set={"pretrain.max_steps": 4})
    result = eventssl.pretrain(out="run", resume=True, logger="mlflow", set={"pretrain.max_steps": 8})
    (run,) = mlflow.search_runs(experiment_names=["eventssl"], output_format="list")
    assert (run.info.status, run.data.params["recipe.method.name"]) == ("FINISHED", "simsiam")
    assert run.data.metrics["loss"] == result["loss"]

    Path("run/mlflow.id").write_text("0" * 32)  # a run of another store
    log_loss("mlflow", "run", 3)
    assert mlflow.get_run(Path("run/mlflow.id").read_text()).data.metrics == {"loss": 3}

    with mlflow.start_run() as active_run:
        logger = MLFlowLogger(tracking_uri=mlflow.get_tracking_uri(), run_id=active_run.info.run_id)
        log_loss(logger, "first", 1)
        log_loss(logger, "second", 2)
        run = mlflow.get_run(logger.run_id)
    assert (run.info.status, run.data.metrics) == ("RUNNING", {"loss": 1, "second/loss": 2})
    assert run.data.params == {"stage": "first", "second/stage": "second"}


def test_wandb_gets_a_run_for_each_seed(two_class_dataset, wandb):
    eventssl.pretrain(two_class_dataset, "runs", recipe="debug", logger="wandb", seeds=2)
    callers_run = wandb.init()
    log_loss("wandb", "joined", 1)
    assert wandb.run is callers_run
    assert callers_run.config["stage"] == "joined"
    wandb.teardown()
    log_files = list(Path("runs").glob("seed*/wandb/offline-run-*/*.wandb"))
    assert len({log_file.name for log_file in log_files}) == 2
    assert all(b"val_knn" in log_file.read_bytes() for log_file in log_files)


def test_logger_receives_metrics_after_a_transient_failure():
    logger = Mock(**{"log_metrics.side_effect": [TimeoutError, None], "log_hyperparams.side_effect": ValueError})
    del logger.run_id
    tracker = ExperimentTracker(logger)
    with tracker.track_run(Path("run"), {}):
        tracker.log_metrics({"loss": 1}, 1)
        tracker.log_metrics({"loss": 2}, 2)
    logger.log_metrics.assert_called_with({"loss": 2}, 2)
    logger.finalize.assert_called_once_with("success")
