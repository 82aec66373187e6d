"""Keys of a `state_dict` that differ from the module's attribute names, because stored files fix them."""

from functools import partial
from typing import Any

from torch import nn


def _replace_key_prefix(
    old_prefix: str, new_prefix: str, module: nn.Module, state: dict[str, Any], module_prefix: str, *_: Any
) -> None:
    """Rename keys in place. The arguments from `module` on are those that torch passes to a `state_dict` hook."""
    old_keys = [key for key in state if key.startswith(module_prefix + old_prefix)]
    suffix_start = len(module_prefix + old_prefix)
    state.update({module_prefix + new_prefix + key[suffix_start:]: state.pop(key) for key in old_keys})


def register_state_dict_prefix_mapping(module: nn.Module, attribute_prefix: str, stored_prefix: str) -> None:
    """Make `state_dict` write, and `load_state_dict` read, `stored_prefix` where a key has `attribute_prefix`."""
    module.register_state_dict_post_hook(partial(_replace_key_prefix, attribute_prefix, stored_prefix))
    module.register_load_state_dict_pre_hook(partial(_replace_key_prefix, stored_prefix, attribute_prefix))
