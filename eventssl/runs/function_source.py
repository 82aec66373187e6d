"""A function's code in a form that is the same in every Python version, and the variables that it reads and writes."""

import ast
import linecache
from functools import cache, lru_cache
from types import CodeType
from typing import Any, NamedTuple

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
# A variable's name, followed by the attribute names and constant keys that are applied to it, as in `args.lr`.
AccessPath = tuple[Any, ...]

_IGNORED_NODE_FIELDS = "annotation", "returns", "kind", "type_comment", "ctx"
_MUTATING_METHODS = {"add", "append", "clear", "extend", "insert", "pop", "remove", "setdefault", "update"}


class FunctionSummary(NamedTuple):
    code: Any  # its syntax tree, or else its bytecode, as JSON values
    read_paths: set[AccessPath]  # of global and closure variables
    written_paths: set[AccessPath]  # of those variables, and of `self`


@cache
def summarize_function(code: CodeType, file_name: str) -> FunctionSummary:
    """The result is cached, so editing the file does not change the summary of code that is already running."""
    linecache.checkcache(file_name)
    node = _find_function_node(code, "".join(linecache.getlines(file_name)))
    if node is None:
        names = _collect_bytecode_names(code).union(code.co_freevars)
        return FunctionSummary(_serialize_bytecode_for_digest(code), {(name,) for name in names}, set())
    body = node.body if isinstance(node.body, list) else [node.body]
    nodes = [child for statement in body for child in ast.walk(statement)]
    local_names = {child.id for child in nodes if isinstance(child, ast.Name) and isinstance(child.ctx, ast.Store)}
    local_names -= {name for child in nodes if isinstance(child, ast.Global | ast.Nonlocal) for name in child.names}
    local_names |= {child.arg for child in ast.walk(node) if isinstance(child, ast.arg)}
    read_paths, written_paths = _collect_access_paths(nodes)
    parameter_names = [child.arg for child in ast.walk(node.args) if isinstance(child, ast.arg)]
    return FunctionSummary(
        [parameter_names, _serialize_ast_for_digest(body)],
        {path for path in read_paths if path[0] not in local_names},
        {path for path in written_paths if path[0] == "self" or path[0] not in local_names},
    )


def _get_access_path(node: ast.AST) -> AccessPath:
    """Return the path of an expression such as `config["loss"].scale`, or () if it is any other expression."""
    match node:
        case ast.Name(name):
            return (name,)
        case ast.Attribute(parent, key) | ast.Subscript(parent, ast.Constant(key)):
            parent_path = _get_access_path(parent)
            return (*parent_path, key) if parent_path else ()
    return ()


def _collect_access_paths(nodes: list[ast.AST]) -> tuple[set[AccessPath], set[AccessPath]]:
    """Return the longest paths that `nodes` use, and the paths that they assign to or mutate."""
    paths = {node: path for node in nodes if (path := _get_access_path(node))}
    parents = {node.value for node in paths if isinstance(node, ast.Attribute | ast.Subscript)}
    written_paths = set()
    for node in nodes:
        match node:
            case ast.Name(ctx=ast.Store()) | ast.Attribute(ctx=ast.Store()):
                written_paths.add(_get_access_path(node))
            case ast.Subscript(container, _, ast.Store()):
                written_paths.add(_get_access_path(node) or _get_access_path(container))
            case ast.Call(ast.Attribute(container, method_name)) if method_name in _MUTATING_METHODS:
                written_paths.add(_get_access_path(container))
    return {path for node, path in paths.items() if node not in parents}, written_paths - {()}


@lru_cache(maxsize=16)
def _list_function_nodes(source: str) -> list[FunctionNode]:
    """Return the functions that a source file defines, each before those that are nested in it."""
    try:
        return [node for node in ast.walk(ast.parse(source)) if isinstance(node, FunctionNode)]
    except (SyntaxError, ValueError):
        return []


def _find_function_node(code: CodeType, source: str) -> FunctionNode | None:
    """Return the definition of `code` in `source`, or None if the source is missing or no longer has it."""
    matches = [
        node
        for node in _list_function_nodes(source)
        if _get_function_name_and_first_line(node) == _get_function_name_and_first_line(code)
    ]
    if len(matches) > 1:  # several lambdas start on one line; the innermost one that holds the code is its own
        starts = [(line, column) for line, _, column, end_column in code.co_positions() if end_column]
        matches = [
            node for node in matches if starts and all(_is_position_in_lambda_body(node, start) for start in starts)
        ]
    return matches[-1] if matches else None


def _get_function_name_and_first_line(function: FunctionNode | CodeType) -> tuple[str, int]:
    """Return a function's name and its first line, which is that of its first decorator."""
    if isinstance(function, CodeType):
        return function.co_name, function.co_firstlineno
    if isinstance(function, ast.Lambda):
        return "<lambda>", function.lineno
    return function.name, min(node.lineno for node in [function, *function.decorator_list])


def _is_position_in_lambda_body(node: Any, position: tuple[Any, Any]) -> bool:
    """Return whether the body of a lambda contains the (line, column) `position`."""
    body = node.body
    return (body.lineno, body.col_offset) <= position < (body.end_lineno, body.end_col_offset)


def _serialize_ast_for_digest(node: Any) -> Any:
    """Return a syntax tree as nested lists and dicts. Unlike `ast.dump`, it is the same in every Python version.

    Empty fields are left out, since new versions add them.
    """
    if isinstance(node, list):
        return [_serialize_ast_for_digest(child) for child in node if not _is_docstring(child)]
    if not isinstance(node, ast.AST):
        return ascii(node)
    fields = dict(ast.iter_fields(node))
    if isinstance(node, ast.JoinedStr):  # some versions put empty literals into an f-string's format specifier
        fields["values"] = [part for part in node.values if getattr(part, "value", None) != ""]
    kept_names = [name for name in fields if name not in _IGNORED_NODE_FIELDS and fields[name] not in (None, [])]
    return [type(node).__name__, {name: _serialize_ast_for_digest(fields[name]) for name in kept_names}]


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _serialize_bytecode_for_digest(value: Any) -> Any:
    """Return the instructions, names and constants of a code object, without its line numbers."""
    if isinstance(value, CodeType):
        return [value.co_code.hex(), value.co_names, list(map(_serialize_bytecode_for_digest, value.co_consts))]
    return sorted(map(ascii, value)) if isinstance(value, frozenset) else ascii(value)


def _collect_bytecode_names(code: CodeType) -> set[str]:
    """Return the global and attribute names that `code` uses, also in its comprehensions and nested functions."""
    nested_code = [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    return set(code.co_names).union(*map(_collect_bytecode_names, nested_code))
