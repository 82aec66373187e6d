"""The types of what each command returns, `--json` prints and `report.json` holds. Fractions are from 0 to 1.

They use the `TypedDict` of typing_extensions, which is the only one that pydantic checks before Python 3.12.
"""

# ruff: noqa: F403
from .analysis import *
from .common import *
from .comparison import *
from .datasets import *
from .encoders import *
from .export import *
from .prediction import *
from .supervised import *
from .tasks import *
