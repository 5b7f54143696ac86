"""Turns `{% if %}` and `{% for %}` into functions that write text.

`{% if %}` and `{% for %}` work as in Jinja2 and give text, so they may stand in a text template, a bare string or one
string of a JSON template. Every other `{%`, and `{#`, is ordinary text. Within a block, `break`, `continue` and a
misspelt `elif` are refused.
"""

from collections.abc import Callable, Iterable
from typing import Any

from jinja2 import nodes

from runvars_sidecar.expressions.faults import Fault
from runvars_sidecar.expressions.jinja.compiler import Compiler, Function
from runvars_sidecar.expressions.jinja.values import Loop, elements, kind_of, size_of
from runvars_sidecar.expressions.layout import check_size
from runvars_sidecar.expressions.lookup import Names
from runvars_sidecar.expressions.meter import NATIVE

_NODE = 2
"""What a node of a loop's body costs in each pass, besides its values."""


class _Output(list[str]):
    size = 0


_Writer = Callable[[Names, _Output], None]


def text_of(body: Iterable[nodes.Node], compiler: Compiler) -> Callable[[Names], str]:
    """A function that gives the text of these statements."""
    write = _sequence(body, compiler)

    def render(names: Names) -> str:
        write(names, output := _Output())
        return "".join(output)

    return render


def _sequence(body: Iterable[nodes.Node], compiler: Compiler) -> _Writer:
    writers: list[_Writer] = []
    for node in body:
        if isinstance(node, nodes.If):
            writers.append(_if(node, compiler))
        elif isinstance(node, nodes.For):
            writers.append(_for(node, compiler))
        else:
            writers += [_output(each, compiler) for each in node.iter_child_nodes()]

    def write(names: Names, output: _Output) -> None:
        for writer in writers:
            writer(names, output)

    return write


def _output(node: nodes.Node, compiler: Compiler) -> _Writer:
    value = compiler.value(nodes.Const(node.data) if isinstance(node, nodes.TemplateData) else node)
    escape = str if isinstance(node, nodes.TemplateData) else compiler.escape

    def write(names: Names, output: _Output) -> None:
        text = escape(compiler.as_text(value(names)))
        names.meter.spend(len(text) * NATIVE)
        output.size += len(text)
        check_size(output.size, names.limits)
        output.append(text)

    return write


def _if(node: nodes.If, compiler: Compiler) -> _Writer:
    branches = [(compiler.value(each.test), _sequence(each.body, compiler)) for each in (node, *node.elif_)]
    otherwise = _sequence(node.else_, compiler)
    return lambda names, output: next((body for test, body in branches if test(names)), otherwise)(names, output)


def _for(node: nodes.For, compiler: Compiler) -> _Writer:
    if node.recursive:
        raise Fault("A loop cannot be recursive", node.lineno)
    targets = {each.name for each in (node.target, *node.target.find_all(nodes.Name)) if isinstance(each, nodes.Name)}
    in_test = compiler.with_loop_variables(targets)
    source, test = compiler.value(node.iter), node.test and in_test.value(node.test)
    body = _sequence(node.body, in_test.with_loop_variables(["loop"]))
    otherwise = _sequence(node.else_, compiler)
    inside = list(node.find_all((nodes.Node,)))
    uses_loop = any(isinstance(each, nodes.Name) and each.name == "loop" for each in inside)
    work = _NODE * len(inside) + sum(size_of(each.value) for each in inside if isinstance(each, nodes.Const))

    def write(names: Names, output: _Output) -> None:
        items, outer = _items(source, node.iter.lineno, names), names.loop_variables
        names.meter.spend(work * len(items))
        variables = names.loop_variables = dict(outer)
        if test:
            items = [item for item in items if _assign(node.target, item, variables) and test(names)]
        for index, item in enumerate(items):
            _assign(node.target, item, variables)
            if uses_loop:
                variables["loop"] = _loop(items, index)
            body(names, output)
        names.loop_variables = outer
        if not items:
            otherwise(names, output)

    return write


def _items(source: Function, offset: int, names: Names) -> list[Any]:
    value = source(names)
    if not isinstance(value, list | dict | str):
        raise Fault(f"A loop needs an array or an object, and this is {kind_of(value)}", offset)
    return elements(value)


def _assign(target: nodes.Node, value: Any, variables: dict[str, Any]) -> bool:
    if isinstance(target, nodes.Name):
        variables[target.name] = value
        return True
    assert isinstance(target, nodes.Tuple)
    if not isinstance(value, list) or len(value) != len(target.items):
        advice = " To go through an object's keys and values, use .items()." if isinstance(value, str) else ""
        raise Fault(f"This needs an array of {len(target.items)} for each element", target.lineno, advice)
    return all(_assign(each, part, variables) for each, part in zip(target.items, value, strict=True))


def _loop(items: list[Any], index: int) -> Loop:
    left = len(items) - index
    loop = Loop(index=index + 1, index0=index, revindex=left, revindex0=left - 1, length=len(items))
    loop.update(first=index == 0, last=left == 1)
    if index:
        loop["previtem"] = items[index - 1]
    if left > 1:
        loop["nextitem"] = items[index + 1]
    return loop
