import pytest

from eventssl import EventSSLError, read_events
from eventssl.errors import Parameter
from tests.events.writers import TABLE_EVENTS, format_table
from tests.factories import are_events_equal, write_file


def test_options_set_column_order_and_time_unit(tmp_path):
    path = write_file(tmp_path / "a.txt", format_table(lambda x, y, t, p: f"{y} 9 {x} {t / 1e3} {p}\n"))
    assert are_events_equal(read_events(path, columns="y_xtp", time_unit="ms"), TABLE_EVENTS)


def test_options_override_the_header(tmp_path):
    path = write_file(tmp_path / "a.csv", format_table(lambda x, y, t, p: f"{t},{y},{x},{p}\n", "t_ms,x,y,p\n"))
    assert are_events_equal(read_events(path, columns="tyxp", time_unit="us"), TABLE_EVENTS)


@pytest.mark.parametrize(
    ("header", "parameter", "value"),
    [
        ("t,y,x,flag", "columns", "p=flag"),
        ("Zeit,Zeile,Spalte,Wert", "columns", "tyxp"),
        ("t (ticks),y,x,p", "time_unit", "us"),
    ],
)
def test_unrecognised_column_name_requires_an_option(tmp_path, header, parameter, value):
    path = write_file(tmp_path / "a.csv", format_table(lambda x, y, t, p: f"{t},{y},{x},{p}\n", header + "\n"))
    with pytest.raises(EventSSLError, match=f"`{parameter}`") as raised:
        read_events(path)
    assert raised.value.parameters == (Parameter(parameter),)
    assert are_events_equal(read_events(path, **{parameter: value}), TABLE_EVENTS)


def test_order_that_repeats_a_role_is_rejected(tmp_path):
    path = write_file(tmp_path / "a.csv", format_table(lambda x, y, t, p: f"{t},{x},{y},{p}\n"))
    with pytest.raises(EventSSLError, match="columns='txxp' must name each of x, y, t and p once"):
        read_events(path, columns="txxp")
