"""The error type that users see, and messages that name parameters as Python keywords or as command-line flags."""

import shlex
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any, TypeAlias

MessagePart: TypeAlias = "str | Parameter | Message | EventSSLError"


@dataclass(frozen=True)
class Parameter:
    """A command's parameter, as a message mentions it."""

    name: str  # the Python keyword, such as `time_unit`
    value: str | float | bool | None = None  # a suggested value; True for a switch

    def format_for_python(self) -> str:
        return f"`{self.name}`" if self.value is None else f"{self.name}={self.value!r}"

    def format_for_cli(self) -> str:
        flag = f"--{self.name.replace('_', '-')}"
        if self.value is None or self.value is True:
            return flag
        return f"{flag} {shlex.quote(str(self.value))}"


@dataclass(frozen=True, init=False)
class Message:
    """Text and parameters, in order. Text is shown verbatim, so a file name that resembles a flag stays intact.

    `str(message)` shows the parameters as Python keywords. To nest a message or an error, pass it as a part:
    formatting it into a string would lose its parameters.
    """

    parts: tuple[str | Parameter, ...]

    def __init__(self, *parts: MessagePart) -> None:
        flat_parts: list[str | Parameter] = []
        for part in parts:
            if isinstance(part, EventSSLError):
                part = part.message
            flat_parts += part.parts if isinstance(part, Message) else [part]
        object.__setattr__(self, "parts", tuple(flat_parts))

    @classmethod
    def join_parts(cls, items: Iterable[MessagePart], separator: str = "\n") -> "Message":
        """Join `items`, as `str.join` does."""
        parts = [part for item in items for part in (separator, item)]
        return cls(*parts[1:])

    @classmethod
    def from_json(cls, parts: Iterable[Any]) -> "Message":
        return cls(*(part if isinstance(part, str) else Parameter(**part) for part in parts))

    def to_json(self) -> list[Any]:
        return [part if isinstance(part, str) else asdict(part) for part in self.parts]

    def format_for_cli(self) -> str:
        return "".join(part if isinstance(part, str) else part.format_for_cli() for part in self.parts)

    def __str__(self) -> str:
        return "".join(part if isinstance(part, str) else part.format_for_python() for part in self.parts)


class EventSSLError(Exception):
    """A mistake in the input or the settings. The message names the cause and the remedy.

    `parameters` holds the `name` and any suggested `value` of each argument that the message mentions.
    `with_flags` is the message with command-line flags in place of Python keywords.
    """

    def __init__(self, *parts: MessagePart) -> None:
        self.message = Message(*parts)
        self.parameters = tuple(part for part in self.message.parts if isinstance(part, Parameter))
        super().__init__(str(self.message))

    @property
    def with_flags(self) -> str:
        """The message as the command line shows it."""
        return self.message.format_for_cli()


class InterruptedBySignal(BaseException):
    """A signal stopped a run, which can be resumed. Like KeyboardInterrupt, `except Exception` does not catch it."""

    def __init__(self, signal: int) -> None:
        super().__init__(f"stopped by signal {signal}")
        self.signal = signal
