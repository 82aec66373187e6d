import json
import pickle

import pytest

from eventssl.errors import EventSSLError, Message, Parameter


@pytest.mark.parametrize(
    ("parameter", "in_python", "on_command_line"),
    [
        (Parameter("batch_size"), "`batch_size`", "--batch-size"),
        (Parameter("sensor", "346x260"), "sensor='346x260'", "--sensor 346x260"),
        (Parameter("window_ms", 100), "window_ms=100", "--window-ms 100"),
        (Parameter("pick", 1), "pick=1", "--pick 1"),
        (Parameter("skip_bad", True), "skip_bad=True", "--skip-bad"),
        (Parameter("folders", "a b=test"), "folders='a b=test'", "--folders 'a b=test'"),
        (Parameter("set", "framing.transpose=true"), "set='framing.transpose=true'", "--set framing.transpose=true"),
    ],
)
def test_parameter_is_a_keyword_in_python_and_a_flag_on_the_command_line(parameter, in_python, on_command_line):
    error = EventSSLError("pass ", parameter, ".")
    assert str(error) == f"pass {in_python}."
    assert error.with_flags == f"pass {on_command_line}."
    assert error.parameters == (parameter,)


def test_file_name_that_resembles_a_flag_is_not_rewritten():
    error = EventSSLError("take --sensor 2.raw states no size; pass ", Parameter("sensor"))
    assert str(error) == "take --sensor 2.raw states no size; pass `sensor`"


def test_nested_messages_keep_their_parameters_through_json_and_pickle():
    inner = EventSSLError("a.csv needs ", Parameter("time_unit", "ms"))
    message = Message.join_parts([inner, Message("or ", Parameter("skip_bad", True))], "; ")
    restored = pickle.loads(pickle.dumps(EventSSLError(Message.from_json(json.loads(json.dumps(message.to_json()))))))
    assert str(restored) == "a.csv needs time_unit='ms'; or skip_bad=True"
    assert restored.message.format_for_cli() == "a.csv needs --time-unit ms; or --skip-bad"
