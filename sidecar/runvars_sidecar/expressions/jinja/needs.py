"""What a syntax tree may read of an execution: all variables wherever a name is computed."""

from collections.abc import Iterable, Iterator

from jinja2 import nodes

from runvars_sidecar.expressions.inputs import BUILT_INS, Needs


def needs_of(trees: Iterable[nodes.Node]) -> Needs:
    """What the trees need together."""
    return Needs.union(part for tree in trees for part in _visit(tree))


def _visit(node: nodes.Node) -> Iterator[Needs]:
    first, second = None, None
    while (step := _fixed_step(node)) is not None:
        assert isinstance(node, nodes.Getattr | nodes.Getitem)
        node, first, second = node.node, step, first
    match node:
        case nodes.Name(name="input"):
            yield Needs(state=frozenset([("input", first)]))
        case nodes.Name(name="vars" | "exec" as root):
            yield _variable(first, second, with_built_ins=root == "exec")
        case nodes.Call(node=nodes.Name(name="VAR"), args=arguments):
            name = _constant(arguments[0]) if arguments else None
            yield _variable(name, first if len(arguments) == 1 and not node.kwargs else None)
        case nodes.Call(node=nodes.Name(name="now" | "uuid")):
            yield Needs(varies=True)
    for child in node.iter_child_nodes():
        # A method's name is no step, so the whole of its value is needed.
        if isinstance(node, nodes.Call) and child is node.node and isinstance(child, nodes.Getattr):
            yield from _visit(child.node)
        else:
            yield from _visit(child)


def _fixed_step(node: nodes.Node) -> str | None:
    if isinstance(node, nodes.Getattr):
        return node.attr
    return _constant(node.arg) if isinstance(node, nodes.Getitem) else None


def _constant(node: nodes.Node) -> str | None:
    return str(node.value) if isinstance(node, nodes.Const) and type(node.value) in (str, int) else None


def _variable(name: str | None, step: str | None, *, with_built_ins: bool = False) -> Needs:
    built_ins = frozenset(each for each in BUILT_INS if with_built_ins and name in (each, None))
    return Needs(frozenset(() if name is None else [(name, step)]), name is None, built_ins=built_ins)
