from torch import nn

from eventssl.models.state_keys import register_state_dict_prefix_mapping


def build_parent_module():
    child = nn.ModuleDict({"current": nn.Linear(2, 2, bias=False)})
    register_state_dict_prefix_mapping(child, "current.", "stored.")
    return nn.ModuleDict({"child": child, "current": nn.Linear(2, 2, bias=False)})


def test_stored_prefix_is_written_and_read_inside_a_parent_module():
    source = build_parent_module()
    target = build_parent_module()
    assert set(source.state_dict()) == {"child.stored.weight", "current.weight"}
    target.load_state_dict(source.state_dict())
    assert target.child.current.weight.equal(source.child.current.weight)
