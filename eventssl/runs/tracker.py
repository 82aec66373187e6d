"""Experiment tracking through any Lightning logger, or through wandb or MLflow by name."""

import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ..console import log_info
from ..errors import EventSSLError, Parameter
from ..files import write_text
from ..settings import flatten_settings

_MAX_CONSECUTIVE_FAILURES = 3  # Each call to an unreachable service can block until its timeout.


def _create_wandb_logger(directory: Path, run_id: str | None) -> tuple[Any, str]:
    from pytorch_lightning.loggers import WandbLogger

    project = os.environ.get("WANDB_PROJECT", "eventssl")
    logger = WandbLogger(_format_run_name(directory), directory, id=run_id, project=project)
    return logger, logger.experiment.id


def _create_mlflow_logger(directory: Path, run_id: str | None) -> tuple[Any, str]:
    import mlflow
    from pytorch_lightning.loggers import MLFlowLogger

    if run_id and not _has_mlflow_run(run_id):
        log_info(f"MLflow's store does not have the run {run_id}, so a new one starts.")
        run_id = None
    experiment_name = os.environ.get("MLFLOW_EXPERIMENT_NAME", "eventssl")
    logger = MLFlowLogger(experiment_name, _format_run_name(directory), mlflow.get_tracking_uri(), run_id=run_id)
    return logger, str(logger.run_id)


def _has_mlflow_run(run_id: str) -> bool:
    import mlflow

    try:
        return bool(mlflow.MlflowClient().get_run(run_id).info.lifecycle_stage == "active")
    except mlflow.MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        return False


def _get_active_wandb_run() -> Any:
    return getattr(sys.modules.get("wandb"), "run", None)


def _is_active_mlflow_run(logger: Any) -> bool:
    """Return whether `logger` writes to a run of the caller's `mlflow.start_run`."""
    active_run = sys.modules["mlflow"].active_run() if "mlflow" in sys.modules else None
    return active_run is not None and active_run.info.run_id == getattr(logger, "run_id", None)


def _format_run_name(directory: Path) -> str:
    return "/".join(directory.resolve().parts[-2:])


# Each takes the run directory and the service's ID of a run to continue, and returns a logger and its run's ID.
_LOGGER_FACTORIES = {"wandb": _create_wandb_logger, "mlflow": _create_mlflow_logger}


class ExperimentTracker:
    """Forwards a run's settings and metrics to a logger. A logger's failure never stops the run.

    Args:
        logger: "wandb", "mlflow", a Lightning logger, or None to log nothing.
        is_shared: whether several runs use this logger object. Each key then has its run's name as a prefix.
    """

    def __init__(self, logger: Any = None, is_shared: bool = False) -> None:
        is_named = isinstance(logger, str) and logger in _LOGGER_FACTORIES
        if is_named and not find_spec(logger):
            raise EventSSLError(f"the {logger} logger needs its package: pip install {logger}")
        if not (logger is None or is_named or hasattr(logger, "log_metrics")):
            raise EventSSLError(
                Parameter("logger"),
                f" must be {' or '.join(_LOGGER_FACTORIES)} or, in Python, a Lightning logger; got {logger!r}",
            )
        self._requested_logger = logger
        self._is_shared = is_shared
        self._logger: Any = None
        self._key_prefix = ""
        self._has_started_run = False  # in the service, as opposed to the caller
        self._failure_count = 0

    @contextmanager
    def track_run(self, directory: Path, manifest: dict[str, Any]) -> Iterator[None]:
        """Open the logger for the run in `directory`, log `manifest` as its hyperparameters, and finalise on exit."""
        if self._requested_logger is not None:
            self._open_experiment_logger(directory, manifest)
        status = "failed"
        try:
            yield
            status = "success"
        finally:
            self._close_logger(status)

    def log_metrics(self, metrics: Mapping[str, float], step: int) -> None:
        if self._failure_count < _MAX_CONSECUTIVE_FAILURES:
            self._call_logger(lambda logger: logger.log_metrics(self._prefix_and_sanitize_keys(metrics), step))

    def log_scores(self, result: Mapping[str, Any], metric_key: str) -> None:
        """Log a metric of `result` and of its baselines, under the name of the evaluated split."""
        if metric_key not in result:
            return
        split_name = result["split"]["name"]
        scores = {f"{split_name}/{metric_key}": result[metric_key]}
        scores |= {f"{split_name}/{name}/{metric_key}": row[metric_key] for name, row in result["baselines"].items()}
        self._failure_count = 0  # The service may have recovered.
        self.log_metrics(scores, result.get("steps", 0))

    def _open_experiment_logger(self, directory: Path, manifest: dict[str, Any]) -> None:
        requested = self._requested_logger
        if requested == "wandb" and (active_run := _get_active_wandb_run()):
            from pytorch_lightning.loggers import WandbLogger

            requested = WandbLogger(experiment=active_run)
        if isinstance(requested, str):
            is_continued = self._start_service_run(requested, directory)
            if is_continued:
                return
        else:
            self._logger = requested
            self._key_prefix = f"{directory.name}/" if self._is_shared else ""

        def log_settings(logger: Any) -> None:
            logger.log_hyperparams(self._prefix_and_sanitize_keys(flatten_settings(manifest)))

        try:
            log_settings(self._logger)
        except Exception:  # MLflow rejects new values for the parameters that an earlier stage has logged.
            if hasattr(self._logger, "run_id"):
                self._key_prefix = f"{directory.name}/"
            self._call_logger(log_settings)

    def _start_service_run(self, service_name: str, directory: Path) -> bool:
        """Create the named logger. Return whether it continues the service's run of an earlier attempt."""
        id_path = directory / f"{service_name}.id"
        saved_run_id = id_path.read_text("utf-8", errors="replace").strip() if id_path.exists() else ""
        try:
            self._logger, run_id = _LOGGER_FACTORIES[service_name](directory, saved_run_id or None)
        except Exception as error:  # The services' errors have no common base class.
            advice = f"Fix that, or remove {id_path} to log to a new run" if saved_run_id else "Fix that"
            raise EventSSLError(
                f"cannot start {service_name} ({error}). {advice}, and try again with ", Parameter("resume", True)
            ) from error
        self._has_started_run = True
        write_text(id_path, run_id)
        return run_id == saved_run_id

    def _close_logger(self, status: str) -> None:
        """Finalise the logger. A run that the caller has started in the service stays open."""
        self._call_logger(lambda logger: None if _is_active_mlflow_run(logger) else logger.finalize(status))
        if self._has_started_run and self._requested_logger == "wandb":  # Otherwise the next run would join it.
            self._call_logger(lambda logger: logger.experiment.finish(exit_code=int(status != "success")))

    def _prefix_and_sanitize_keys(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Add the prefix to each key, and replace the characters that a service may reject."""
        return {re.sub(r"[^\w./-]", "_", self._key_prefix + key): value for key, value in values.items()}

    def _call_logger(self, action: Callable[[Any], None]) -> None:
        """Call `action` with the logger, if there is one. An error is counted and logged as a warning."""
        if self._logger is None:
            return
        try:
            action(self._logger)
            self._failure_count = 0
        except Exception as error:
            self._failure_count += 1
            log_info(f"Warning: the logger failed ({error}). The run goes on, and metrics.csv has every value.")
