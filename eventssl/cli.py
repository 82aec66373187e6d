"""The command line: parse the arguments, call the Python API and print the result.

Nothing heavy is imported until a command runs.
"""

import functools
import json
import os
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing, redirect_stdout
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, Literal, TextIO

import typer
from typer import Argument, Option

import eventssl

from .config.options import OPTIONS, READING, RUNNING, TRAINING
from .errors import EventSSLError, InterruptedBySignal

app = typer.Typer(
    help="Turn unlabelled event-camera recordings into a spiking encoder.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
ModelArgument = Annotated[Path, Argument(help="A run directory or an exported .safetensors file.")]
DataArgument = Annotated[str, Argument(help="A directory, one recording, or `simulated`.")]
OutOption = Annotated[Path | None, Option("--out", "-o", help="A new directory. Default: one under runs/.")]
LabelsOption = Annotated[
    str | None, Option(help="Use only this many labelled recordings, validation included: 100 or 10%.")
]
PickOption = Annotated[str | None, Option(help="How a budget of labels is chosen: random, or typical clips.")]
ResumeOption = Annotated[bool, Option("--resume", help="Continue the run in --out.")]
StrideOption = Annotated[float | None, Option(help="Start a window this often, so that they overlap.")]
SmoothOption = Annotated[float | None, Option(help="Average the predictions over this much time.")]
CommandResult = Mapping[str, Any]
_NETWORKS_HELP = "vgg11, small, resnet19, sew-resnet18, qkformer, nmnist, resnet34 or vgg19."
_REDIRECTED_CONSOLE_WIDTH = 200


def _print_result_summary(result: CommandResult) -> None:
    """Print a result's headline, table and notes, and the path that was written."""
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    from .console import escape_control_characters
    from .report.summary import summarize_result

    summary = summarize_result(result)
    width = None if sys.stdout.isatty() else _REDIRECTED_CONSOLE_WIDTH
    console = Console(markup=False, highlight=False, emoji=False, width=width)
    console.print(escape_control_characters(summary.headline), style="bold", soft_wrap=True)
    for column_names, rows in summary.tables:
        columns = (Column(name, overflow="fold") for name in column_names)
        table = Table(*columns, box=box.SIMPLE_HEAD, show_header=any(column_names))
        for row in rows:
            table.add_row(*map(escape_control_characters, row))
        console.print(table)
    lines = list(summary.notes)
    if result.get("out"):
        has_report = "format_version" in result
        lines.append(f"Wrote {Path(result['out'], 'report.html' if has_report else '')}")
    for line in lines:
        console.print(escape_control_characters(line), soft_wrap=True)


def _print_json_lines(rows: Iterable[Mapping[str, Any]], output: TextIO) -> None:
    """Write each row at once, until the rows end or the reader closes the pipe."""
    for row in rows:
        try:
            output.write(json.dumps(row) + "\n")
            output.flush()
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), output.fileno())  # so that the flush at exit cannot fail too
            return


def _build_flag_parameter(name: str, cli_type: Any, help_text: str) -> Parameter:
    """Return an optional keyword parameter that Typer parses as `--name`."""
    annotation = Annotated[cli_type | None, Option(f"--{name.replace('_', '-')}", help=help_text)]
    return Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def register_command(level: int = -1) -> Callable[[Callable[..., CommandResult]], None]:
    """Register a command that prints its result, with `--json` and the shared options up to `level`.

    The shared options that the user passed arrive in the command's `**options`.
    """

    def register_typer_command(function: Callable[..., CommandResult]) -> None:
        declared = {name: item for name, item in signature(function).parameters.items() if name != "options"}
        shared = [
            _build_flag_parameter(name, option.cli_type, option.help)
            for name, option in OPTIONS.items()
            if option.cli_type and option.level <= level
        ]
        json_flag = _build_flag_parameter("json", bool, "Print the result as one JSON object.")
        parameters = [*declared.values(), *shared, json_flag]

        @functools.wraps(function)
        def run_command(**arguments: Any) -> None:
            as_json = arguments.pop("json")
            arguments = {name: value for name, value in arguments.items() if value is not None or name in declared}
            with redirect_stdout(sys.stderr):  # stdout holds only the result, whatever a library prints
                result = function(**arguments)
            if result and as_json:
                print(json.dumps(result))
            elif result:
                _print_result_summary(result)

        run_command.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
        run_command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        app.command()(run_command)

    return register_typer_command


@register_command(TRAINING)
def pretrain(
    data: Annotated[
        list[str] | None, Argument(help="Directories or recordings to pool. Default: simulated data.")
    ] = None,
    out: OutOption = None,
    encoder: Annotated[str | None, Option(help=f"{_NETWORKS_HELP} Or a run or file to continue from.")] = None,
    method: Annotated[str | None, Option(help="simsiam, simclr, vicreg, byol or package.module:Class.")] = None,
    views: Annotated[str | None, Option(help="Your own views, as package.module:Class.")] = None,
    holdout: Annotated[list[str] | None, Option(help="Leave out this labelled set's test recordings.")] = None,
    seeds: Annotated[int | None, Option(help="Make this many runs, which differ only in their seed.")] = None,
    resume: ResumeOption = False,
    **options: Any,
) -> CommandResult:
    """Pre-train an encoder without labels."""
    return eventssl.pretrain(
        data, out, encoder=encoder, method=method, views=views, holdout=holdout, seeds=seeds, resume=resume, **options
    )


@register_command(RUNNING)
def knn(encoder: ModelArgument, data: DataArgument, out: OutOption = None, **options: Any) -> CommandResult:
    """Score features by nearest neighbours, against two baselines."""
    return eventssl.knn(encoder, data, out, **options)


@register_command(RUNNING)
def explore(
    encoder: ModelArgument,
    data: DataArgument,
    out: OutOption = None,
    pick: Annotated[int, Option(help="Choose this many clips to label.")] = 0,
    **options: Any,
) -> CommandResult:
    """Map the clips of some data, and label a few."""
    return eventssl.explore(encoder, data, out, pick=pick, **options)


@register_command(TRAINING)
def finetune(
    encoder: ModelArgument,
    data: DataArgument,
    out: OutOption = None,
    linear: Annotated[bool | None, Option("--linear", help="Freeze the encoder.")] = None,
    labels: LabelsOption = None,
    pick: PickOption = None,
    resume: ResumeOption = False,
    **options: Any,
) -> CommandResult:
    """Train a pre-trained encoder on the task that the labels give."""
    return eventssl.finetune(encoder, data, out, linear=linear, labels=labels, pick=pick, resume=resume, **options)


@register_command(TRAINING)
def train(
    data: DataArgument,
    out: OutOption = None,
    encoder: Annotated[str | None, Option(help=_NETWORKS_HELP)] = None,
    like: Annotated[Path | None, Option(help="Take the network, framing and recipe of this encoder.")] = None,
    labels: LabelsOption = None,
    resume: ResumeOption = False,
    **options: Any,
) -> CommandResult:
    """Train on a task from random weights."""
    return eventssl.train(data, out, encoder=encoder, like=like, labels=labels, resume=resume, **options)


@register_command(TRAINING)
def sweep(
    encoder: ModelArgument,
    data: DataArgument,
    out: OutOption = None,
    labels: Annotated[str | None, Option(help="Label budgets. Default: 100,10%.")] = None,
    seeds: Annotated[int | None, Option(help="The number of label subsets for each budget. Default: 3.")] = None,
    pick: PickOption = None,
    resume: ResumeOption = False,
    **options: Any,
) -> CommandResult:
    """Compare with training from scratch over label budgets."""
    return eventssl.sweep(encoder, data, out, labels=labels, seeds=seeds, pick=pick, resume=resume, **options)


@register_command()
def export(
    run: ModelArgument,
    out: Annotated[Path, Option("--out", "-o", help="A new file.")],
    format: Annotated[str | None, Option(help="safetensors, onnx or nir. Default: by the file's name.")] = None,
    encoder_only: Annotated[bool, Option("--encoder-only", help="Leave out the head.")] = False,
    stateful: Annotated[
        bool, Option("--stateful", help="ONNX of one step, with membrane potentials as inputs and outputs.")
    ] = False,
    int8: Annotated[bool, Option("--int8", help="ONNX with 8-bit weights.")] = False,
    data: Annotated[str | None, Option(help="Recordings to check it on. Default: the run's own.")] = None,
) -> CommandResult:
    """Write a model as one file."""
    return eventssl.export(run, out, format=format, encoder_only=encoder_only, stateful=stateful, int8=int8, data=data)


@register_command(RUNNING)
def inspect(data: DataArgument, out: OutOption = None, **options: Any) -> CommandResult:
    """Describe and draw a recording or a dataset, or describe a model."""
    return eventssl.inspect(data, out, **options)


@register_command(READING)
def embed(
    encoder: ModelArgument,
    data: DataArgument,
    out: Annotated[Path, Option("--out", "-o", help="A new .npz file.")],
    windows: Annotated[bool, Option("--windows", help="A row for each window.")] = False,
    **options: Any,
) -> CommandResult:
    """Write each recording's features."""
    return eventssl.embed(encoder, data, out, windows=windows, **options)


@register_command(READING)
def predict(
    model: ModelArgument,
    paths: Annotated[list[str], Argument(help="Recordings or directories.")],
    out: Annotated[Path | None, Option("--out", "-o", help="Write the rows to this new CSV file.")] = None,
    stride_ms: StrideOption = None,
    smooth_ms: SmoothOption = None,
    segments: Annotated[bool, Option("--segments", help="A row for each event: label, start_s, end_s.")] = False,
    **options: Any,
) -> CommandResult:
    """Predict for new recordings."""
    return eventssl.predict(model, paths, out, stride_ms=stride_ms, smooth_ms=smooth_ms, segments=segments, **options)


@app.command()
def live(
    model: ModelArgument,
    source: Annotated[str, Argument(help="`camera`, or a recording to replay.")],
    show: Annotated[bool, Option("--show", help="Draw the events and the prediction in a window.")] = False,
    smooth_ms: SmoothOption = None,
    stride_ms: StrideOption = None,
    window_ms: Annotated[float | None, Option(help="The windows' length. Default: the model's.")] = None,
    max_lag_ms: Annotated[
        float | None, Option(help="Skip windows to stay within this lag. Default: 500 for a camera.")
    ] = None,
    sensor: Annotated[str | None, Option(help=OPTIONS["sensor"].help)] = None,
    roi: Annotated[str | None, Option(help=OPTIONS["roi"].help)] = None,
    time_unit: Annotated[str | None, Option(help=OPTIONS["time_unit"].help)] = None,
    columns: Annotated[str | None, Option(help=OPTIONS["columns"].help)] = None,
    select: Annotated[str | None, Option(help=OPTIONS["select"].help)] = None,
    device: Annotated[str, Option(help="Where the network runs.")] = "cpu",
) -> None:
    """Run a model on a camera, or on a replayed recording. Print one JSON line a window."""
    arguments = dict(locals())
    output = sys.stdout
    with redirect_stdout(sys.stderr), closing(eventssl.live(**arguments)) as rows:
        _print_json_lines(rows, output)


@register_command(READING)
def evaluate(
    model: ModelArgument,
    data: DataArgument,
    out: OutOption = None,
    stress: Annotated[
        bool, Option("--stress", help="Also score a classifier after changes of position, size, speed and noise.")
    ] = False,
    **options: Any,
) -> CommandResult:
    """Score a finished model on new labelled data."""
    return eventssl.evaluate(model, data, out, stress=stress, **options)


@register_command(RUNNING)
def analyze(run: ModelArgument, data: DataArgument, out: OutOption = None, **options: Any) -> CommandResult:
    """Measure firing rates, energy and sharpness."""
    return eventssl.analyze(run, data, out, **options)


@register_command()
def compare(runs: Annotated[list[Path], Argument(help="Finished runs.")], out: OutOption = None) -> CommandResult:
    """Tabulate finished runs, also as CSV and LaTeX."""
    return eventssl.compare(runs, out)


@register_command()
def simulate(
    source: Annotated[Path, Argument(help="A directory of images or videos, or one such file.")],
    out: Annotated[Path, Option("--out", "-o", help="A new directory for the recordings.")],
    sensor: Annotated[str | None, Option(help="The sensor's size. Default: 64x64.")] = None,
    motion: Annotated[str | None, Option(help="How the camera moves over an image: random or diamond.")] = None,
    duration_ms: Annotated[float | None, Option(help="The length of an image's recording. Default: 400.")] = None,
    seed: Annotated[int | None, Option(help="The seed of the motion and the noise.")] = None,
    skip_bad: Annotated[bool, Option("--skip-bad", help="Continue without the files that cannot be read.")] = False,
    set: Annotated[list[str] | None, Option(help="A setting of the sensor's model, such as threshold=0.2.")] = None,
) -> CommandResult:
    """Simulate event recordings of images or videos."""
    return eventssl.simulate(
        source, out, sensor=sensor, motion=motion, duration_ms=duration_ms, seed=seed, skip_bad=skip_bad, set=set
    )


@register_command()
def download(
    name: Annotated[str, Argument(help="cifar10-dvs, n-caltech101, n-mnist or dvs-gesture.")], folder: Path
) -> CommandResult:
    """Download a public dataset."""
    return eventssl.download(name, folder)


@register_command()
def cache(action: Literal["list", "clear"]) -> CommandResult:
    """List or clear the frame caches."""
    from .data.cache_directory import clear_caches, get_cache_root, list_caches
    from .results import CacheResult

    caches = clear_caches() if action == "clear" else list_caches()
    return CacheResult(command="cache", folder=str(get_cache_root()), cleared=action == "clear", caches=caches)


def main() -> None:
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # huge pages for torch's large tensors: far fewer page faults
    try:
        app(prog_name="eventssl")
    except EventSSLError as error:
        from .console import escape_control_characters

        print(f"error: {escape_control_characters(error.with_flags)}", file=sys.stderr)
        sys.exit(2)
    except InterruptedBySignal as stop:
        sys.exit(128 + stop.signal)
