"""Every migration of a stored format. Each function returns its input as the current release would have written it.

`run.json` and `checkpoint.pt` have the same `format_version` in every release, so their migrations go by content and
leave current files unchanged.
"""

import re
from typing import Any

from torch import Tensor

from ..data.provenance import encode_digests_as_base64
from ..models.spec import TORCHVISION_ARCHITECTURES
from .code_digest import CODE_DIGEST_PREFIX

FIRST_CHECKSUM_VERSION = 2  # earlier model files have no checksum
_N_CARS_EXTENT = 120, 100  # N-Cars was the only dataset without a sensor size that format 1 supported


def migrate_model_metadata(metadata: dict[str, Any], tensors: dict[str, Tensor]) -> dict[str, Any]:
    """Migrate the metadata of a model file."""
    if "task" not in metadata:
        metadata = _migrate_classification_head(metadata)
    if metadata["format_version"] != 1:
        return metadata
    origin = dict(metadata["origin"])
    dataset = {name: origin.pop(name) for name in ("data", "settings", "kind", "geometry")}
    origin["sources"] = (
        _migrate_dataset_provenance(dataset, metadata["framing"], tensors["seen"]) if dataset["geometry"] else []
    )
    return metadata | {"encoder": _migrate_encoder_layers_setting(metadata["encoder"]), "origin": origin}


def _migrate_classification_head(metadata: dict[str, Any]) -> dict[str, Any]:
    """Formats 1 and 2 had only classifiers, whose settings were at the top level."""
    others = dict(metadata)
    head = {"classes": others.pop("classes"), "temperature": others.pop("temperature", 1)}
    return others | {"task": "classification" if head["classes"] else None, "head": head}


def _migrate_dataset_provenance(
    dataset: dict[str, Any], framing: dict[str, Any], trained_ranges: Tensor
) -> list[dict[str, Any]]:
    """Return one provenance record for each training dataset.

    Format 1 stored one geometry, that of the first dataset, and kept the region of interest in the framing.
    """
    paths = dataset["data"]
    settings = dataset["settings"]
    geometry = dataset["geometry"]
    common = {"roi": framing["roi"], "binding": bool(framing["sensor"] or settings["dataset"]), "one_camera": True}
    first_source = {
        "paths": paths[:1],
        "kind": dataset["kind"],
        "settings": settings,
        "geometry": geometry | common,
        "digests": encode_digests_as_base64(trained_ranges[:, 0].numpy()) if len(paths) == 1 else "",
        "stated": [geometry["sensor"]] if geometry["source"] == "file" else [],
        "extent": None if geometry["sensor"] else _N_CARS_EXTENT,
        "endings": [".aedat"] if dataset["kind"] == "cifar10-dvs (original)" else [],
    }
    other_geometry = common | {"sensor": framing["sensor"], "transpose": bool(framing["transpose"])}
    return [first_source, *({"paths": [path], "settings": settings, "geometry": other_geometry} for path in paths[1:])]


def _migrate_encoder_layers_setting(encoder_settings: dict[str, Any]) -> dict[str, Any]:
    """Remove the layers, and the options of layers, that format 1 accepted and ignored."""
    if encoder_settings["layers"] is None or encoder_settings["name"] in TORCHVISION_ARCHITECTURES:
        return encoder_settings | {"layers": None}
    layers = re.sub(r"\b(r\d+)(?:p|g\d+)|\b(d\d+)[ps]|\b(\d+)g\d+", r"\1\2\3", encoder_settings["layers"])
    return encoder_settings | {"layers": layers}


def migrate_manifest(manifest: dict[str, Any]) -> dict[str, Any]:
    """Migrate the contents of a `run.json`.

    Release 0.1 kept no held-out set. Release 0.2 identified a custom network by a digest of its bytecode, which
    another Python version cannot reproduce. That digest is removed, and the resumed run records that of the source.
    """
    if "recipe" not in manifest:  # `compare` and `pretrain --seeds` store no settings
        return manifest
    recipe = dict(manifest["recipe"])
    recipe["data"] = recipe["data"] | {"reserve_fraction": recipe["data"].get("reserve_fraction", 0)}
    recipe["encoder"] = _migrate_encoder_layers_setting(recipe["encoder"])
    inputs = dict(manifest["inputs"])
    if inputs.get("own_network") and not inputs["own_network"].startswith(CODE_DIGEST_PREFIX):
        del inputs["own_network"]
    return manifest | {"recipe": recipe, "inputs": inputs}


def migrate_checkpoint(checkpoint: dict[str, Any]) -> dict[str, Any]:
    """Migrate a checkpoint. Muon is always fused, and the parameter groups of release 0.1 may say that it is not."""
    groups = checkpoint["optimizer"]["param_groups"]
    if not any(group.get("muon") for group in groups):
        return checkpoint
    fused_groups = [group | {"fused": True, "foreach": None} for group in groups]
    return checkpoint | {"optimizer": checkpoint["optimizer"] | {"param_groups": fused_groups}}
