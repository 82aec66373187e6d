import time

import pytest

from eventssl import EventSSLError, read_events
from tests.events.writers import TABLE_EVENTS, format_table
from tests.factories import are_events_equal, generate_events, write_file

DIALECTS = {
    "seconds": format_table(lambda x, y, t, p: f"{t / 1e6:.9f} {x} {y} {p}\n"),
    "metavision": format_table(lambda x, y, t, p: f"{x},{y},{p},{t}\n"),
    "preamble": format_table(lambda x, y, t, p: f"{t / 1e6:.6f}\t{x}\t{y}\t{2 * p - 1}\n", "# a comment\n240 180\n"),
    "windows": format_table(lambda x, y, t, p: f"{x},{y},{t},{bool(p)}\r\n", "\ufeffX, Y, Timestamp, Polarity\r\n"),
    "spreadsheet": format_table(
        lambda x, y, t, p: f"{t / 1e3:.3f};{x};{y};{p};\r\n".replace(".", ","), "Run 3;;;\r\n\r\nt [ms];x;y;p;\r\n"
    )
    + ";;;;\r\n",
    "quoted": format_table(lambda x, y, t, p: f'"{t * 1000}","{x}","{y}","{p}",note\r\r', "t_ns,x,y,p,remark\r"),
    "commented header": format_table(lambda x, y, t, p: f"{t} {x} {y} {p}\n", "# t x y p\n"),
}
SPELLINGS = {
    "row and col": format_table(lambda x, y, t, p: f"{t},{y},{x},{p}\n", "event_time,row,col,event_polarity\n"),
    "unit in words": format_table(
        lambda x, y, t, p: f"{t * 1000},{x},{y},{p}\n", "Time (nanoseconds),X [px],Y [px],Polarity\n"
    ),
    "names in a comment": format_table(
        lambda x, y, t, p: f"{t / 1e3} {y} {x} {p}\n", "# columns: time (ms), y, x, polarity\n"
    ),
    "long preamble": format_table(
        lambda x, y, t, p: f"{t / 1e3} {x} {y} {p}\n", '# a "setting\n' * 5000 + "# timestamps in ms\n"
    ),
    "long comment": format_table(lambda x, y, t, p: f"{t} {x} {y} {p}\n", "# " + "1, " * 50_000 + "\n"),
    "common prefix": format_table(lambda x, y, t, p: f"{t / 1e3},{y},{x},{p}\n", "dvs_t_ms,dvs_y,dvs_x,dvs_p\n"),
    "common suffix": format_table(lambda x, y, t, p: f"{t},{y},{x},{p}\n", "t_left,y_left,x_left,p_left\n"),
    "camel case": format_table(lambda x, y, t, p: f"{t},{y},{x},{p}\n", "eventTime,eventY,eventX,eventPolarity\n"),
    "pandas": format_table(lambda x, y, t, p: f"{t},{x},{y},{p + 1}\n", "0,1,2,3\n"),
    "polarity words": format_table(lambda x, y, t, p: f"{t},{x},{y},{['OFF', 'On'][p]}\n", "Recorded 2024 05 01 12\n"),
    "polarity signs": format_table(lambda x, y, t, p: f"{t} {x} {y} {'-+'[p]}\n"),
    "ros": format_table(lambda x, y, t, p: f"0,{t * 1000},{x},{y},{p}\n", "ts,nsecs,x,y,polarity\n"),
    "second time column": format_table(lambda x, y, t, p: f"{t},{x},{y},{255 * p},{t + 5}\n", "t,x,y,p,t_host\n"),
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_text_dialect_round_trips(tmp_path, dialect):
    assert are_events_equal(read_events(write_file(tmp_path / "a.csv", DIALECTS[dialect])), TABLE_EVENTS)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_alternative_names_units_and_polarities_are_recognised(tmp_path, spelling):
    assert are_events_equal(read_events(write_file(tmp_path / "a.csv", SPELLINGS[spelling])), TABLE_EVENTS)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (format_table(lambda x, y, t, p: f"{t / 1e3},{x},{y},{p}\n"), "`time_unit`"),
        (format_table(lambda x, y, t, p: f"{t * 1000},{x},{y},{p}\n"), "`time_unit`"),
        ("1 1 1 0\n2 2 1 1\n3 3 0 1\n", "`columns`"),
        ("t,x,y,p\n100,2,3,1\n200,oops,3,1\n", "line 3 has 'oops'"),
        ("t,x,y,p\n#DIV/0!,2,3,1\n200,2,3,1\n", "line 2 has '#DIV/0!'"),
        ("t,x,y,p\n,2,3,1\n200,2,3,1\n", "line 2 has no value"),
        ("t,x,y,p\n100,2,3,1\n200,2\n", "line 3 has no value"),
        ("t,x,y,p\n100,2,3,1\n200,2,3,7\n", "polarity"),
        ("t,x,y,p\n100,2,3,1\n200,-2,3,1\n", "whole numbers"),
        ("t,x,y,p\n1.58916E+15,2,3,1\n", "rounded"),
        ("t,x,y,p\n100,2,3,1\n".encode("utf-16"), "UTF-8"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_ambiguous_or_damaged_text_is_rejected_with_its_cause(tmp_path, content, cause):
    with pytest.raises(EventSSLError, match=f"a.txt: .*{cause}"):
        read_events(write_file(tmp_path / "a.txt", content))


@pytest.mark.parametrize("header", ["", "t,x,y,p\n"])
@pytest.mark.parametrize("row_count", [0, 3, 600])
def test_long_line_is_rejected_without_parsing_it(tmp_path, header, row_count):
    path = write_file(tmp_path / "a.csv", header + "100,2,3,1\n" * row_count + "1," * 5_000_000)
    start_s = time.process_time()
    with pytest.raises(EventSSLError, match=f"one to a line|line {row_count + bool(header) + 1} has"):
        read_events(path)
    assert time.process_time() - start_s < 2


@pytest.mark.parametrize("event_count", [300, 40_000])
@pytest.mark.parametrize("has_names", [False, True])
def test_transposed_table_is_rejected(tmp_path, event_count, has_names):
    events = generate_events(event_count)
    lines = [",".join([name] * has_names + list(map(str, events[name].tolist()))) for name in "txyp"]
    with pytest.raises(EventSSLError, match="one to a line"):
        read_events(write_file(tmp_path / "a.csv", "\n".join(lines)))


def test_header_with_thousands_of_columns_is_rejected(tmp_path):
    content = format_table(lambda x, y, t, p: f"{t},{x},{y},{p}\n", "t,x,y,p" + ",a" * 30_000 + "\n")
    with pytest.raises(EventSSLError, match="header has more than 256 columns"):
        read_events(write_file(tmp_path / "a.csv", content))
