"""Run `uv pip install ARGUMENTS...` with pip's index settings, which uv does not read.

uv unpacks PyTorch's CUDA libraries several times faster than pip does.
"""

import ast
import subprocess
import sys

# Each of pip's settings, and the flag that uv takes once for each of its values.
UV_FLAGS = {
    "index-url": "--default-index",
    "extra-index-url": "--index",
    "find-links": "--find-links",
    "constraint": "--constraints",
}


def read_pip_settings() -> dict[str, str]:
    """Return the settings of `pip install`. A later section overrides an earlier one."""
    listing = subprocess.check_output([sys.executable, "-m", "pip", "config", "list"], text=True)
    entries = dict(line.split("=", 1) for line in listing.splitlines())
    return {
        name: ast.literal_eval(entries[f"{section}.{name}"])
        for section in ("global", "install", ":env:")
        for name in UV_FLAGS
        if f"{section}.{name}" in entries
    }


flags = [f"{UV_FLAGS[name]}={value}" for name, values in read_pip_settings().items() for value in values.split()]
# As pip does, take the newest version in any of the indexes.
command = [sys.executable, "-m", "uv", "pip", "install", "--index-strategy=unsafe-best-match", *flags, *sys.argv[1:]]
sys.exit(subprocess.call(command))
