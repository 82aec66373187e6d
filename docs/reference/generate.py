"""Write the reference pages from the code: python docs/reference/generate.py"""

import inspect
import re
import textwrap
import typing
from pathlib import Path

import eventssl
from eventssl import results
from eventssl.config import recipe as recipes
from eventssl.config.options import OPTIONS, READING, RUNNING, TRAINING
from eventssl.settings import Settings, flatten_settings

NOTICE = "<!-- Written by generate.py, from the code. -->"
COMMANDS = [
    "inspect",
    "pretrain",
    "knn",
    "explore",
    "finetune",
    "train",
    "sweep",
    "compare",
    "analyze",
    "embed",
    "evaluate",
    "predict",
    "live",
    "export",
    "simulate",
    "download",
]
METHODS = {
    "Encoder": ["forward", "maps", "per_step", "step", "calibrate"],
    "Model": ["classify"],
    "Stream": ["push", "advance", "skip", "flush"],
    "Views": ["changed", "draw"],
    "Batch": ["view", "plain", "gathered"],
    "Objective": ["forward", "prepare_inputs", "compute_loss", "parameter_groups", "after_step"],
    "Backbone": ["forward", "step"],
    "Neuron": ["forward", "reference"],
}


def format_table(columns, rows):
    lines = [columns, ["---"] * len(columns), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def read_field_comments(cls):
    """Return the comment beside or above each field that `cls` itself declares."""
    matches = re.findall(
        r"(?m)^((?:    # .*\n)*)    ([a-z]\w*): .*?(?:  # (.*))?$", read_source_without_docstrings(cls)
    )
    return {name: " ".join(re.findall(r"(?m)^    # (.*)", above)) or beside for above, name, beside in matches}


def read_source_without_docstrings(cls):
    return re.sub(r'(?s)""".*?"""', "", inspect.getsource(cls))


def format_docstring(documented):
    """Return the docstring as Markdown. Shapes become code, so that they are not taken for links."""
    text, *sections = re.split(r"(?m)^(Args|Returns|Example):\n", inspect.cleandoc(documented.__doc__))

    def format_prose(text):
        return re.sub(r"(`[^`]*`)|\[[^\]]*\]", lambda match: match[1] or f"`{match[0]}`", text.strip())

    parts = [format_prose(text)]
    for title, body in zip(sections[::2], map(textwrap.dedent, sections[1::2]), strict=True):
        if title == "Args":
            pairs = (line.split(": ", 1) for line in body.replace("\n    ", " ").strip().splitlines())
            parts.append(
                format_table(["argument", "meaning"], [[f"`{name}`", format_prose(text)] for name, text in pairs])
            )
        else:
            parts.append(f"```py\n{body.strip()}\n```" if title == "Example" else f"Returns: {format_prose(body)}")
    return "\n\n".join(parts)


def format_signature(name, documented):
    parameters = inspect.signature(documented.__init__ if name == "Clips" else documented).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self" and not p.name.startswith("_")]
    text = str(inspect.Signature(bare)).replace("<class 'eventssl.kernels.neuron.LIF'>", "LIF").replace("'", '"')
    return f"```py\n{name}{text}\n```"


def iterate_api_sections():
    yield "# Python reference\n\nEvery name is in `eventssl`. [The Python page](../python.md) has an overview."
    yield "## Options\n\nThese are the `**options` of the functions below, and flags of the commands."
    commands_by_level = {
        READING: "all that read data",
        RUNNING: "all but `embed` and `predict`",
        TRAINING: "those that train",
    }
    rows = [[f"`{name}`", option.help, commands_by_level[option.level]] for name, option in OPTIONS.items()]
    yield format_table(["option", "meaning", "commands"], rows)
    for name in [*COMMANDS, *sorted(set(eventssl.__all__) - set(COMMANDS), key=str.lower)]:
        documented = getattr(eventssl, name)
        yield f"## {name}"
        if inspect.isfunction(documented) or "Args:" in documented.__doc__:
            yield format_signature(name, documented)
        yield format_docstring(documented)
        if name in ("Batch", "Group", "Stage"):
            yield format_table(
                ["field", "meaning"], [[f"`{field}`", text] for field, text in read_field_comments(documented).items()]
            )
        for method in METHODS.get(name, ()):
            yield format_signature(f"{name}.{method}", getattr(documented, method))
            yield format_docstring(getattr(documented, method))


def iterate_setting_descriptions(cls, prefix=""):
    """Yield each setting's dotted name and description."""
    meanings = {
        name: text
        for base in cls.__mro__[::-1]
        if issubclass(base, Settings)
        for name, text in read_field_comments(base).items()
    }
    for name, field in cls.model_fields.items():
        if isinstance(field.default, Settings):
            yield from iterate_setting_descriptions(type(field.default), f"{prefix}{name}.")
            continue
        assert meanings[name], f"{prefix}{name} needs a comment"
        choices = typing.get_args(field.annotation) if typing.get_origin(field.annotation) is typing.Literal else ()
        yield prefix + name, meanings[name] + (f" ({', '.join(f'`{c}`' for c in choices)})" if choices else "")


def iterate_settings_sections():
    yield "# Settings\n\nChange one with `--set NAME=VALUE`, or in [a recipe](../recipes.md). A blank value is unset."
    yield "`supervised` serves both `finetune` and `train`. The columns give the values in two of the recipes."
    values = [
        flatten_settings(recipes.build_recipe(recipes.load_recipe_settings(name)).model_dump(mode="json"))
        for name in ("default", "cpu")
    ]
    sections = {}
    for name, meaning in iterate_setting_descriptions(recipes.Recipe):
        cells = ["" if mapping.get(name) in (None, []) else f"`{mapping[name]}`" for mapping in values]
        cells = [cell.replace("True", "true").replace("False", "false") for cell in cells]
        sections.setdefault(name.split(".")[0] if "." in name else "general", []).append([f"`{name}`", *cells, meaning])
    for section, rows in sections.items():
        yield f"## {section}\n\n" + format_table(["setting", "`default`", "`cpu`", "meaning"], rows)


def collect_key_descriptions(cls):
    inherited = [collect_key_descriptions(base) for base in cls.__orig_bases__ if hasattr(base, "__total__")]
    return {name: text for mapping in [*inherited, read_field_comments(cls)] for name, text in mapping.items()}


def iterate_result_sections():
    yield "# Result keys\n\nA command's result is what its function returns, `--json` prints and `report.json` holds."
    yield "Fractions are from 0 to 1. A key is left out where it does not apply. The types are in `eventssl.results`."
    commands_by_type = {}
    for command in COMMANDS:
        returned = typing.get_type_hints(getattr(eventssl, command))["return"]
        for cls in typing.get_args(returned) or [returned]:
            if hasattr(cls, "__total__"):  # a generator's other arguments are None
                commands_by_type.setdefault(cls.__name__, []).append(f"`{command}`")
    names = list(commands_by_type)
    for name in names:
        cls = getattr(results, name)
        rows = []
        hints = typing.get_type_hints(cls)
        for key, meaning in collect_key_descriptions(cls).items():
            assert meaning, f"{name}.{key} needs a comment"
            hint = hints[key].__name__ if inspect.isclass(hints[key]) else str(hints[key])
            inner = [word for word in re.findall(r"\w+", hint) if hasattr(getattr(results, word, None), "__total__")]
            names += [word for word in inner if word not in names]
            text = re.sub(r"eventssl\.results\.\w+\.|typing\.", "", hint)
            rows.append([f"`{key}`", f"[`{text}`](#{inner[0].lower()})" if inner else f"`{text}`", meaning])
        summary = cls.__doc__ or (f"Of {' and '.join(commands_by_type[name])}." if name in commands_by_type else "")
        yield "\n\n".join(filter(None, [f"## {name}", summary, format_table(["key", "type", "meaning"], rows)]))


PAGES = {
    "python.md": iterate_api_sections,
    "settings.md": iterate_settings_sections,
    "result-keys.md": iterate_result_sections,
}


def render_page(name):
    return "\n\n".join([NOTICE, *PAGES[name]()]) + "\n"


if __name__ == "__main__":
    for name in PAGES:
        Path(__file__).with_name(name).write_text(render_page(name), "utf-8")
