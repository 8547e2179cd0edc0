"""Edits a parsed template where Jinja has no setting for the meaning that stored ones rely on."""

from collections.abc import Sequence

from jinja2 import nodes
from jinja2.visitor import NodeTransformer

from gradewell.prompting.templates.checks import OWN_ONCE_SET
from gradewell.prompting.templates.sandbox import CALLED, FUNCTIONS, LOOK_UP, LOOP_DATA
from gradewell.prompting.templates.values import OWN

_CAPTURED = "__gradewell_captured"


def rewritten(tree: nodes.Template, known: Sequence[str], used: set[str]) -> nodes.Template:
    """`used` holds those of the `known` variables that the template reads."""
    assigned = {name.name for name in tree.find_all(nodes.Name) if name.ctx != "load"}
    macros = {node.name: node for node in tree.body if isinstance(node, nodes.Macro)}
    special = {"kwargs", "varargs", "self", *(OWN_ONCE_SET - used)}
    if not tree.find(nodes.CallBlock):
        special.add("caller")
    own = assigned & special
    if not any(loop.recursive for loop in tree.find_all(nodes.For)):
        own.add("loop")
    called = {*FUNCTIONS, *(macros.keys() & {*known, *assigned, *special, *own})}
    _Rewriter(macros, called, own).visit(tree)
    # Without a read at the top, Jinja hides a variable from each tag ahead of a `set` of its name.
    tree.body[:0] = [nodes.ExprStmt(nodes.Name(name, "load")) for name in sorted(known)]
    tree.set_lineno(1)
    return tree


class _Rewriter(NodeTransformer):
    def __init__(self, macros: dict[str, nodes.Macro], called: set[str], own: set[str]) -> None:
        self._own_parameters = {
            name: own & {arg.name for arg in macro.args} for name, macro in macros.items()
        }
        self._called = called
        """The functions, and the macros that have a variable's name."""
        self._own = own

    def visit_Name(self, node: nodes.Name | nodes.NSRef) -> nodes.Node:
        """A variable that the template sets, such as `caller`, has no special meaning."""
        if node.name in self._own:
            node.name += OWN
        return node

    visit_NSRef = visit_Name

    def visit_Getattr(self, node: nodes.Getattr) -> nodes.Node:
        """`fields.items` is the key of that name, and never the method."""
        path = nodes.Const(_path(node))
        return _filter(LOOK_UP, self.visit(node.node), nodes.Const(node.attr), path)

    def visit_Getitem(self, node: nodes.Getitem) -> nodes.Node:
        path = nodes.Const(_path(node))
        self.generic_visit(node)
        is_slice = isinstance(node.arg, nodes.Slice)
        return node if is_slice else _filter(LOOK_UP, node.node, node.arg, path)

    def visit_Call(self, node: nodes.Call) -> nodes.Node:
        """`fields.items()` is the method, and `context()` the macro beside the variable."""
        callee = node.node
        if isinstance(callee, nodes.Name):
            for keyword in node.kwargs:
                if keyword.key in self._own_parameters.get(callee.name, ()):
                    keyword.key += OWN
            if callee.name in self._called:
                callee.name += CALLED
        if not isinstance(callee, nodes.Getattr):
            return self.generic_visit(node)
        node.node = callee.node
        self.generic_visit(node)
        callee.node, node.node = node.node, callee
        return node

    def visit_Macro(self, node: nodes.Macro) -> nodes.Node:
        if node.name in self._called:
            node.name += CALLED
        return self.generic_visit(node)

    def visit_Concat(self, node: nodes.Concat) -> nodes.Node:
        """`~` prints its operands as JSON."""
        node.nodes = [_filter("string", self.visit(operand)) for operand in node.nodes]
        return node

    def visit_FilterBlock(self, node: nodes.FilterBlock) -> nodes.Node:
        """A `filter` tag prints its result as JSON."""
        self.generic_visit(node)
        node.body = _in_own_scope(node.body)
        node.filter = _filter("string", node.filter)
        return node

    def visit_CondExpr(self, node: nodes.CondExpr) -> nodes.Node:
        """`a if b` without `else` is empty text, not undefined."""
        node.expr2 = node.expr2 or nodes.Const("")
        return self.generic_visit(node)

    def visit_For(self, node: nodes.For) -> nodes.Node:
        """`loop` is data. Making it also runs the loop's `if` on all items, ahead of the body."""
        reads_loop = any(name.name == "loop" for name in node.find_all(nodes.Name))
        self.generic_visit(node)
        if reads_loop or node.test:
            data = _filter(LOOP_DATA, nodes.Name("loop", "load", lineno=node.lineno))
            target = nodes.Name("loop" + OWN, "store")
            node.body.insert(0, nodes.Assign(target, data, lineno=node.lineno))
        return node

    def visit_AssignBlock(self, node: nodes.AssignBlock) -> list[nodes.Node]:
        """Jinja lets `{% set fields.x %}…{% endset %}` change any object. A plain `set` checks."""
        self.generic_visit(node)
        node.body = _in_own_scope(node.body)
        assign = nodes.Assign(node.target, nodes.Name(_CAPTURED, "load"), lineno=node.lineno)
        node.target = nodes.Name(_CAPTURED, "store")
        return [node, assign]


def _in_own_scope(body: list[nodes.Node]) -> list[nodes.Node]:
    """Keeps what a block sets from the arguments of the block's filter."""
    return [nodes.Scope(body)]


def _filter(name: str, value: nodes.Expr, *args: nodes.Expr) -> nodes.Filter:
    return nodes.Filter(value, name, list(args), [], None, None, lineno=value.lineno)


def _path(node: nodes.Node) -> str:
    """A look-up as its author wrote it, for messages."""
    match node:
        case nodes.Name():
            return node.name
        case nodes.Getattr():
            return f"{_path(node.node)}.{node.attr}"
        case nodes.Getitem(arg=nodes.Const(value=key)):
            return f"{_path(node.node)}[{key!r}]"
        case nodes.Getitem():
            return f"{_path(node.node)}[{_path(node.arg)}]"
    return "(...)"
