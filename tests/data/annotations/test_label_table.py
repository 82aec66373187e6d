import pytest

from eventssl import EventSSLError
from eventssl.data.recording import Span
from tests import factories
from tests.data.dataset_helpers import load_field_values, load_test_dataset
from tests.factories import write_file


@pytest.fixture
def three_recordings(tmp_path):
    for seed, name in enumerate(("day 1/é.bin", "b.bin", "c.bin")):
        write_file(tmp_path / name, factories.encode_atis(factories.generate_events(seed=seed)))
    return tmp_path


@pytest.mark.parametrize(
    "table",
    [
        "file,label,start_s,end_s,group\nday 1/é.bin,007,0.05,0.25,ann\nb.bin,x,,,\n",
        "\ufeffMy labels;;\r\n\r\n Label ;File;Start (ms);End (ms);Subject ID\r\n"
        '"007";.\\day 1\\e\u0301.bin;50,0;250;Ann\r\nx ;b.bin\r\n;;;;\r\n',
    ],
    ids=["clean", "spreadsheet"],
)
def test_label_table_gives_labels_groups_and_spans(three_recordings, table):
    write_file(three_recordings / "labels.csv", table)
    assert [
        (recording.label, recording.group, recording.span)
        for recording in load_test_dataset(three_recordings).recordings
    ] == [
        ("x", None, None),
        (None, None, None),
        ("007", "ann", Span(50_000, 250_000)),
        (None, "ann", Span(0, 50_000, is_implicit=True)),
        (None, "ann", Span(250_000, 1 << 61, is_implicit=True)),
    ]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("b.bin,x\n", "header"),
        ("file,label\nb.bin,dog\nc.bin,Dog\n", "only in case"),
        ("file,label\nb.bin,dog\nc.bin,dog.\n", "a period"),
        pytest.param("file,label,split\nb.bin,x," + "set" * 40_000 + "x", "split must be", id="long split word"),
        pytest.param("file,label,start_s,end_s\nb.bin,x," + "1" * 100_000 + "x,2", "must be a", id="long number"),
        pytest.param("file,label" + ",c" * 10_000 + "\nb.bin,x" * 2100, "limit of 20,000,000 cells", id="wide"),
        ("file,label\nb.bin,x\nd.bin,y\n", "line 3: there is no recording 'd.bin'"),
        ("file,label\nb.bin,x\nb.bin,y\n", "line 3: .*twice"),
        ("file,label,start,end\nb.bin,x,1,2\n", "start_s"),
        ("file,label,start_s,end_s\nb.bin,x,2,1\n", "end after"),
        ("file;label;start_ms;end_ms\nb.bin;x;0;1.500\n", "thousands"),
        ("file,label\nb.bin,é\n".encode("cp1252"), "UTF-8"),
    ],
)
def test_invalid_label_table_error_names_cause(three_recordings, table, cause):
    write_file(three_recordings / "labels.csv", table)
    with pytest.raises(EventSSLError, match=f"labels.csv.*{cause}"):
        load_test_dataset(three_recordings).annotations.require_unambiguous_annotations()


@pytest.mark.parametrize(
    ("name", "table", "field", "expected"),
    [
        ("labels.tsv", "id\tfilePath\tclass_id\tclass_name\n1\tx/a.dat\t0\tcat\n", "label", ["cat", None, None, None]),
        (
            "annotations.csv",
            "clip,category\na,p\nb.dat,q\n{root}/y/c.dat,r\nC:\\me\\d\\y\\d.dat,s\n",
            "label",
            list("pqrs"),
        ),
        ("labels.csv", "file,label\na,01\nb,1\nc,1.0\nd,#N/A\n", "label", ["1", "1", "1", None]),
        ("labels.csv", "file,label\na,none\nb,NaN\nc,?\nd,up\n", "label", ["none", None, None, "up"]),
        ("labels.csv", "file,label,usage\na,p,Training\nb,q,Eval\nc,p,\n", "split", ["train", "test", None, None]),
        ("labels.csv", "file,label,is_test\na,p,0\nb,q,TRUE\n", "split", [None, "test", None, None]),
        ("labels.csv", "file,label,is_train\na,p,0\nb,q,1\n", "split", ["test", "train", None, None]),
        ("splits.csv", "file,split\na,test\nb,val\n", "split", ["test", "val", None, None]),
        ("splits.csv", "file,split\na,test\nb,val\n", "label", list("xxyy")),
        ("test_list.txt", "x/a.dat\ny/d.dat\n", "split", ["test", None, None, "test"]),
        ("test.txt", "x/a.dat 0\ny/d.dat 1\n", "label", list("xxyy")),
        ("testlist01.txt", "x/a.avi 25 1\n", "split", ["test", None, None, None]),
        ("train_test_split.lst", "a.dat test\nb.dat train\n", "split", ["test", "train", None, None]),
        ("labels.txt", "a.dat p\nd.dat q\n", "label", ["p", None, None, "q"]),
        ("labels.csv", "file,label,Usage\na,p,PublicTest\nb,q,trn\n", "split", ["test", "train", None, None]),
        ("labels.csv", "file,label,held out\na,p,yes\nb,q,no\n", "split", ["test", None, None, None]),
        ("labels.csv", "file,label,start_min,end_min\na,p,1,1.5\n", "span", [Span(60e6, 90e6), *[None] * 3]),
        ("x/labels.csv", "file,label\nb.dat,p\n", "label", [None, "p", None, None]),
        ("metadata.csv", "file,camera,duration_s\na,left,3\n", "label", list("xxyy")),
        (
            "labels.csv",
            "file,label,start,end\na,p,1:05.5,1:02:03\n",
            "span",
            [Span(65_500_000, 3_723_000_000), *[None] * 3],
        ),
        (
            "labels.csv",
            "file,label,onset_sec,duration_ms\na,p,2,500\n",
            "span",
            [Span(2_000_000, 2_500_000), *[None] * 3],
        ),
        ("labels.csv", "file,label,startTime_usec,endTime_usec\na,p,2,500\n", "span", [Span(2, 500), *[None] * 3]),
        (
            "labels.csv",
            "file,label,start_s,end_s,user,split\na,p,0,1,Al,test\na,q,2,3,,\n",
            "group",
            ["al", "al", *[None] * 3],
        ),
        (
            "labels.csv",
            "file,label,start_s,end_s,user,split\na,p,0,1,Al,test\na,q,2,3,,\n",
            "split",
            ["test", "test", *[None] * 3],
        ),
    ],
)
def test_table_variants_give_expected_field_values(four_recordings, name, table, field, expected):
    write_file(four_recordings / name, table.format(root=four_recordings))
    assert load_field_values(four_recordings, field) == expected


def test_cells_merged_across_files_are_rejected(four_recordings):
    write_file(four_recordings / "labels.csv", "file,label,group\na,p,al\nb,q,\nc,p,bo\nd,q,\n")
    with pytest.raises(EventSSLError, match=r"line 3: its group is blank.*merged"):
        load_field_values(four_recordings, "group")


@pytest.mark.parametrize(
    "table",
    [
        "file,label,notes; if any\na,p,x; y; z\nb,q\n",
        "Recorded on 3 May, 4 takes\nfile;label;notes, if any\na;p;x, y, z\nb;q\n",
        '"Title with one quote\nfile|label\na|p\nb|q\n',
        'file\tlabel\t"two\nlines"\na\tp\nb\tq\n',
    ],
)
def test_delimiter_is_detected_from_header_row(four_recordings, table):
    write_file(four_recordings / "labels.csv", table)
    assert load_field_values(four_recordings, "label") == ["p", "q", None, None]


def test_error_line_number_includes_title_rows(four_recordings):
    write_file(four_recordings / "labels.csv", "Title\n\nfile,label,split\na,p,train\nb,q,other\n")
    with pytest.raises(EventSSLError, match="line 5: split must be") as error:
        load_test_dataset(four_recordings)
    assert [parameter.name for parameter in error.value.parameters] == ["label_columns"]
