"""The options that commands share. Each is declared once, with its type, help, setting and level.

The command line is built from this module, so it must import nothing heavy.
"""

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import Annotated, Any, NamedTuple, TypedDict, get_type_hints

StrPath = str | PathLike[str]
# The levels of options. A command takes the options of its own level and of the lower ones.
READING, RUNNING, TRAINING = range(3)


class CommandOptionSpec(NamedTuple):
    level: int
    setting: str | None  # the dotted name that it sets; `{section}` is `pretrain` or `supervised`
    help: str
    cli_type: Any = str  # the type that the command line parses; None if the option exists only in Python


class CommandOptions(TypedDict, total=False):
    dataset: Annotated[
        str | None,
        CommandOptionSpec(
            READING,
            "data.dataset",
            "Treat DATA as cifar10-dvs, n-caltech101, n-cars, n-mnist, dvs-gesture, asl-dvs or poker-dvs.",
        ),
    ]
    window_ms: Annotated[
        float | None,
        CommandOptionSpec(
            READING, "framing.window_ms", "Cut long recordings into windows of this length; 0 takes them whole.", float
        ),
    ]
    max_windows: Annotated[
        int | None,
        CommandOptionSpec(
            READING, "data.max_windows", "Keep at most this many windows of each recording, evenly spaced.", int
        ),
    ]
    roi: Annotated[
        str | tuple[int, int, int, int] | None,
        CommandOptionSpec(READING, "framing.roi", "Use only this region of the sensor: X,Y,WIDTH,HEIGHT."),
    ]
    sensor: Annotated[
        str | int | tuple[int, int] | None,
        CommandOptionSpec(
            READING,
            "framing.sensor",
            "The sensor's size, as WIDTHxHEIGHT, instead of the one that is read or inferred.",
        ),
    ]
    time_unit: Annotated[
        str | None, CommandOptionSpec(READING, "data.reading.time_unit", "s, ms, us or ns, for tables of events.")
    ]
    columns: Annotated[
        str | None,
        CommandOptionSpec(
            READING,
            "data.reading.columns",
            "The order of a table's columns, such as txyp, or their names, such as p=flag.",
        ),
    ]
    select: Annotated[
        str | None,
        CommandOptionSpec(
            READING, "data.reading.select", "Which cameras or recordings to take from a file of several, such as left."
        ),
    ]
    transform: Annotated[
        Callable[[Any], Any] | None,
        CommandOptionSpec(READING, "data.reading.transform", "A filter of events, such as tonic's Denoise.", None),
    ]
    folders: Annotated[
        str | Mapping[str, str] | None,
        CommandOptionSpec(
            READING, "data.folders", "As NAME=ROLE,...: train, val, test, class, group, unlabelled, plain or skip."
        ),
    ]
    label_file: Annotated[
        StrPath | None,
        CommandOptionSpec(
            READING, "data.label_file", "The label table to use, or none. Default: labels.csv and the like, in DATA."
        ),
    ]
    label_columns: Annotated[
        str | Mapping[str, str] | None,
        CommandOptionSpec(
            READING, "data.label_columns", "What a label table's columns mean, such as clip=file,fold=ignore."
        ),
    ]
    gaps: Annotated[
        str | None,
        CommandOptionSpec(
            READING, "data.gaps", "The time outside a file's labelled spans: unlabelled (the default) or background."
        ),
    ]
    task: Annotated[
        str | None,
        CommandOptionSpec(
            READING,
            "data.task",
            "classification, multilabel, regression, keypoints, detection or anomaly. Default: the labels decide.",
        ),
    ]
    normal_classes: Annotated[
        str | Sequence[str] | None,
        CommandOptionSpec(READING, "data.normal_classes", "For the task anomaly, the classes that are normal: A,B."),
    ]
    skip_bad: Annotated[
        bool | None, CommandOptionSpec(READING, "data.skip_bad", "Skip files that cannot be read.", bool)
    ]
    device: Annotated[
        str | None, CommandOptionSpec(READING, "device", "cpu, cuda, cuda:1 or mps. Default: cuda if there is one.")
    ]
    set: Annotated[
        Mapping[str, Any] | Sequence[str] | None,
        CommandOptionSpec(READING, None, "Change any setting: section.key=value. May be repeated.", list[str]),
    ]

    recipe: Annotated[
        StrPath | None,
        CommandOptionSpec(RUNNING, None, "default, cpu, demo, debug, cifar10-dvs, paper, paper/..., or a YAML file."),
    ]
    size: Annotated[
        int | str | tuple[int, int] | None,
        CommandOptionSpec(RUNNING, "framing.size", "The frames' size: 48, or WIDTHxHEIGHT."),
    ]
    split: Annotated[
        str | None,
        CommandOptionSpec(
            RUNNING, "data.split", "CIFAR10-DVS's test set: tet (ids 900-999, the default) or tebn (0-99)."
        ),
    ]
    invariant_to: Annotated[
        str | Sequence[str] | None,
        CommandOptionSpec(
            RUNNING,
            "data.invariant_to",
            "Transforms that preserve a label: any of flip,polarity,time,position,size,speed, or none.",
        ),
    ]
    seed: Annotated[
        int | None,
        CommandOptionSpec(
            RUNNING, "seed", "For weights, batches, views and label subsets. The split has data.split_seed.", int
        ),
    ]

    epochs: Annotated[int | None, CommandOptionSpec(TRAINING, "{section}.epochs", "Train for this many epochs.", int)]
    minutes: Annotated[
        float | None, CommandOptionSpec(TRAINING, "{section}.minutes", "Train for this many minutes.", float)
    ]
    batch_size: Annotated[
        int | None,
        CommandOptionSpec(
            TRAINING, "{section}.batch_size", "Over all devices. Default: it grows with their number.", int
        ),
    ]
    devices: Annotated[
        int | None, CommandOptionSpec(TRAINING, "devices", "The number of training processes, one per GPU.", int)
    ]
    logger: Annotated[
        Any, CommandOptionSpec(TRAINING, None, "Also log to wandb or mlflow; in Python, to any Lightning logger.")
    ]


OPTIONS: dict[str, CommandOptionSpec] = {
    name: hint.__metadata__[0] for name, hint in get_type_hints(CommandOptions, include_extras=True).items()
}
