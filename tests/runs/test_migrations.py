"""Migrations of stored formats. `tests/test_stored.py` opens and resumes the other stored runs."""

import json
import shutil
from pathlib import Path

import pytest
from torch import nn

import eventssl
from eventssl import EventSSLError
from eventssl.runs.directory import read_manifest
from eventssl.runs.migrations import migrate_checkpoint, migrate_manifest

STORED_ROOT = Path(__file__).parent.parent / "stored"


class LinearNetwork(nn.Module):
    """The network of `v2/interrupted-custom-network`, which 96fb547 stopped after 3 of its 10 steps."""

    def __init__(self, scale=1.0):
        super().__init__()
        self.scale = scale
        self.linear = nn.Linear(16, 8)

    def forward(self, frames):
        return self.scale * self.linear(frames.mean((1, 2, 3)))


def test_run_with_a_bytecode_digest_resumes_and_then_checks_the_source(two_class_dataset, capsys):
    shutil.copytree(STORED_ROOT / "v2/interrupted-custom-network", "run")
    bytecode_digest = json.loads(Path("run/run.json").read_text())["inputs"]["own_network"]
    assert eventssl.pretrain(two_class_dataset, "run", encoder=LinearNetwork(), resume=True)["steps"] == 10
    messages = capsys.readouterr().err
    assert "Resuming from step 3" in messages
    assert "only the shapes of its weights are checked" in messages
    assert read_manifest("run")["inputs"]["own_network"] not in (None, bytecode_digest)
    with pytest.raises(EventSSLError, match="own_network was"):
        eventssl.pretrain(two_class_dataset, "run", encoder=LinearNetwork(scale=2.0), resume=True)


def test_migrate_manifest_leaves_a_current_manifest_unchanged(pretrained_run):
    manifest = json.loads((pretrained_run / "run.json").read_text())
    assert json.dumps(migrate_manifest(manifest)) == json.dumps(manifest)


@pytest.mark.parametrize(
    ("name", "stored_layers", "expected_layers"),
    [("small", "16g2 r16p r32s d64p", "16 r16 r32s d64"), ("resnet34", "16p", None)],
)
def test_migrate_manifest_removes_ignored_layers_and_keeps_no_held_out_set(name, stored_layers, expected_layers):
    manifest = json.loads((STORED_ROOT / "v1/run/run.json").read_text())
    manifest["recipe"]["encoder"] |= {"name": name, "layers": stored_layers}
    recipe = migrate_manifest(manifest)["recipe"]
    assert (recipe["encoder"]["layers"], recipe["data"]["reserve_fraction"]) == (expected_layers, 0)


@pytest.mark.parametrize("uses_muon", [True, False])
def test_migrate_checkpoint_fuses_every_group_of_a_muon_optimizer_only(uses_muon):
    groups = [{"muon": uses_muon, "fused": None}, {"fused": None}]
    migrated_groups = migrate_checkpoint({"optimizer": {"param_groups": groups}})["optimizer"]["param_groups"]
    assert [bool(group["fused"]) for group in migrated_groups] == [uses_muon, uses_muon]
