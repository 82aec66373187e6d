import pytest
from pydantic import field_validator

from eventssl.errors import EventSSLError, Message, Parameter
from eventssl.settings import Settings, validate_settings


class WindowSettings(Settings):
    length: int = 1

    @field_validator("length")
    @classmethod
    def require_positive(cls, length):
        if length < 1:
            raise ValueError(Message("pass ", Parameter("window_ms", 100)))
        return length


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({"length": 0}, "a.yaml: length cannot be 0: pass --window-ms 100"),
        ({"lenght": 2}, "a.yaml: unknown setting 'lenght'; did you mean 'length'?"),
        ({"length": None}, "a.yaml: length cannot be None: Input should be a valid integer"),
    ],
)
def test_validate_settings_names_the_origin_the_setting_and_the_cause(values, expected):
    with pytest.raises(EventSSLError) as raised:
        validate_settings(WindowSettings, values, "a.yaml")
    assert raised.value.message.format_for_cli() == expected
