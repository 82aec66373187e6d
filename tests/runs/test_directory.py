import os

import pytest
import torch
from filelock import FileLock

import eventssl
from eventssl import EventSSLError
from eventssl.runs.directory import RunDirectory
from tests import factories


def test_run_directory_rejects_a_used_or_locked_directory(two_class_dataset, tmp_path):
    existing_file = factories.write_file(tmp_path / "used/notes.txt", "mine")
    for resume in (False, True):
        with pytest.raises(EventSSLError, match="already exists"):
            eventssl.pretrain(two_class_dataset, "used", recipe="debug", resume=resume)
    assert list(existing_file.parent.iterdir()) == [existing_file]
    with FileLock(tmp_path / "busy/.lock"), pytest.raises(EventSSLError, match="another process"):
        eventssl.pretrain(two_class_dataset, "busy", recipe="debug")


class DirectoryCreatingPickle:
    def __reduce__(self):
        return os.mkdir, ("executed",)


def test_load_checkpoint_rejects_damaged_executable_and_newer_files(two_class_dataset, tmp_path):
    eventssl.pretrain(two_class_dataset, "run", recipe="debug")
    path = tmp_path / "run/checkpoint.pt"
    intact = path.read_bytes()
    for write_damaged, cause in [
        (lambda: path.write_bytes(intact[:999]), "damaged"),
        (lambda: path.write_bytes(intact[:40_000] + b"\x55" * 4000 + intact[44_000:]), "damaged"),
        (lambda: torch.save({"format_version": 1, "state": DirectoryCreatingPickle()}, path), "damaged"),
        (lambda: torch.save({"format_version": 99}, path), "version 99"),
    ]:
        write_damaged()
        with pytest.raises(EventSSLError, match=f"checkpoint.pt.*{cause}"):
            eventssl.pretrain(out="run", resume=True)
    assert not (tmp_path / "executed").exists()


def test_resume_without_out_names_keywords_in_python_and_flags_in_the_cli(two_class_dataset, pretrained_run):
    with pytest.raises(EventSSLError, match=r"^resume=True needs `out`") as raised:
        eventssl.finetune(pretrained_run, two_class_dataset, resume=True)
    assert raised.value.with_flags.startswith("--resume needs --out")


@pytest.mark.parametrize("text", ["{", '{"format_version": 1, "command": "pretrain", "recipe": {}}'])
def test_resume_rejects_a_damaged_manifest(tmp_path, text):
    factories.write_file(tmp_path / "run/run.json", text)
    with pytest.raises(EventSSLError, match=r"run\.json is damaged"):
        RunDirectory("pretrain", "run", resume=True)
