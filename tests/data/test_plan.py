import pandas as pd

import eventssl
from tests import factories
from tests.data.dataset_helpers import write_directories
from tests.factories import write_file


def test_file_counts_are_logged_first_and_stored_in_run(tmp_path, classifier_run, capsys):
    data = factories.write_split_dataset(tmp_path / "d", 4, 2)
    write_file(data / "README.md", "notes")
    write_file(data / "train/across/cut.bin", b"123")
    factories.write_recordings(data, ["unlabelled/0.dat"])
    for command, used in ((eventssl.knn, 12), (eventssl.predict, 13)):
        capsys.readouterr()
        result = command(classifier_run, data, skip_bad=True)
        first_line = capsys.readouterr().err.splitlines()[0]
        assert first_line.startswith(f"d: 15 files: {used} used, {14 - used} passed over, 1 with problems")
    assert [row["name"] for row in result["predictions"] if "problem" in row] == ["train/across/cut.bin"]
    result = eventssl.pretrain(data, data / "run", recipe="debug", skip_bad=True)
    assert pd.read_csv(data / "run/files.csv")["role"].value_counts().tolist() == [13, 1, 1]
    assert eventssl.inspect(data)["files"] == 14  # the run's own tables are neither events nor labels


def test_files_table_names_options_as_flags(tmp_path):
    data = write_directories(tmp_path / "d", ["a", "b", "old"])
    files = pd.read_csv(f"{eventssl.inspect(data, folders='old=skip', recipe='debug')['out']}/files.csv")
    assert files.set_index("file")["reason"]["old/0.dat"] == "'--folders skips it"  # escaped for spreadsheets
