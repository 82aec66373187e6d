"""The targets of anomaly detection, which follow from the classes that are normal."""

from collections.abc import Collection, Sequence

import numpy as np

from ...console import format_name_list
from ...errors import EventSSLError, Parameter
from ..recording import Recording
from ..settings import DataSettings
from ..targets import VALUE_NAME, Target
from .gaps import BACKGROUND_CLASS

_NORMAL_WORDS = ("normal", "good", "ok", "nominal", "healthy", BACKGROUND_CLASS)
_NORMAL_TARGET = Target((VALUE_NAME,), np.zeros((1, 1)))
_ANOMALOUS_TARGET = Target((VALUE_NAME,), np.ones((1, 1)))


def _collect_classes(recordings: Sequence[Recording]) -> tuple[set[str], set[str]]:
    """Return the classes outside the declared test split, and those in it."""
    pairs = {(recording.label, recording.split == "test") for recording in recordings}
    return (
        {label for label, is_test in pairs if label and not is_test},
        {label for label, is_test in pairs if label and is_test},
    )


def select_classes_named_normal(classes: Collection[str]) -> set[str]:
    return {name for name in classes if name.casefold() in _NORMAL_WORDS}


def is_anomaly_dataset(recordings: Sequence[Recording]) -> bool:
    """Return whether training has at most one class, and the test split has the normal class and others.

    If no class is named as normal, one other class is not enough, since its training recordings may just be missing.
    """
    training_classes, test_classes = _collect_classes(recordings)
    if len(training_classes) > 1 or all(recording.split == "test" for recording in recordings):
        return False
    named_classes = select_classes_named_normal(test_classes)
    if named_classes and training_classes <= named_classes:
        return test_classes > named_classes
    return len(training_classes) == 1 and training_classes < test_classes and len(test_classes) > 2


def resolve_normal_classes(recordings: Sequence[Recording], settings: DataSettings) -> set[str]:
    """Return `settings.normal_classes`, or else the classes named as normal, or else those outside the test split.

    Raises:
        EventSSLError: a given class does not exist, or only the test split has classes and none is named as normal.
    """
    training_classes, test_classes = _collect_classes(recordings)
    classes = training_classes | test_classes
    normal_classes = set(settings.normal_classes) or select_classes_named_normal(classes) or training_classes
    if classes and not (normal_classes & classes if settings.normal_classes else normal_classes):
        raise EventSSLError(
            f"name the normal ones among its classes ({format_name_list(sorted(classes))}) with ",
            Parameter("normal_classes", min(classes)),
        )
    return normal_classes


def assign_anomaly_targets(recordings: Sequence[Recording], normal_classes: set[str]) -> list[Recording]:
    """Mark each recording as normal or anomalous. An unlabelled one is normal, unless it is in the test split."""

    def get_target(recording: Recording) -> Target | None:
        if recording.label is None:
            return None if recording.split == "test" else _NORMAL_TARGET
        return _NORMAL_TARGET if recording.label in normal_classes else _ANOMALOUS_TARGET

    return [recording._replace(target=get_target(recording)) for recording in recordings]
