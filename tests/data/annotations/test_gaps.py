from eventssl.data.recording import MAX_TIME_US
from tests.data.dataset_helpers import load_test_dataset
from tests.factories import write_file


def load_gaps(data, table):
    """Return (file, start_s, stop_s, label, split) for each gap, with a `stop_s` of None at the end of a file."""
    write_file(data / "labels.csv", table)
    return [
        (
            r.file_name,
            r.span.start_us / 1e6,
            r.span.stop_us / 1e6 if r.span.stop_us < MAX_TIME_US else None,
            r.label,
            r.split,
        )
        for r in load_test_dataset(data, gaps="background").recordings
        if r.span and r.span.is_implicit
    ]


def test_only_unlisted_time_of_files_with_labelled_spans_is_background(four_recordings):
    table = "file,label,start_s,end_s\na,p,1,4\na,q,2,3\na,NA,5,6\nb,NA,0,1\nc,p,,\n"
    assert load_gaps(four_recordings, table) == [
        ("x/a.dat", 0, 1, "background", None),
        ("x/a.dat", 4, 5, "background", None),
        ("x/a.dat", 6, None, "background", None),
        ("x/b.dat", 1, None, None, None),
    ]


def test_gap_takes_split_of_its_neighbours_and_users_spelling_of_the_class(four_recordings):
    table = "file,label,start_s,end_s,split\na,p,1,2,train\na,p,3,4,test\na,Background,5,6,test\n"
    assert load_gaps(four_recordings, table) == [
        ("x/a.dat", 0, 1, "Background", "train"),
        ("x/a.dat", 2, 3, None, None),
        ("x/a.dat", 4, 5, "Background", "test"),
        ("x/a.dat", 6, None, "Background", "test"),
    ]
