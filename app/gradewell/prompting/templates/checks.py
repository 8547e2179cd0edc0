"""Checks a parsed Jinja template before it runs, and finds which variables it reads."""

from collections import ChainMap
from collections.abc import Iterable, Sequence
from typing import NoReturn

from jinja2 import TemplateSyntaxError, nodes

from gradewell.core.text import storable
from gradewell.prompting.templates.filters import FILTERS, TESTS
from gradewell.prompting.templates.sandbox import FUNCTIONS

_TAGS_THAT_LOAD_FILES: dict[type, str] = {
    nodes.Extends: "extends",
    nodes.FromImport: "from",
    nodes.Import: "import",
    nodes.Include: "include",
}
_SET_IN_A_MACRO = {"caller": True, "kwargs": True, "varargs": True}
# Stored templates are older than these variables, and may use the names for values of their own.
OWN_ONCE_SET = {"conversation", "rubrics", "tools"}

# The names that a template has set: True where that is certain, False where an `if` decides.
# Chained, since a copy for every tag would take quadratic time.
Scope = ChainMap[str, bool]


def check(tree: nodes.Template, known: Sequence[str]) -> set[str]:
    """The variables that a template reads, out of `known`. It raises for any fault."""
    # `jinja2.meta` would also count a name that is only set inside an `if`, and gives no line.
    names = {macro.name for macro in tree.find_all(nodes.Macro)}
    if tree.find(nodes.Block):
        names.add("self")
    checker = _Checker(known, names)
    checker.visit(tree.body, ChainMap())
    return checker.used


def unknown_variable(name: str, known: Iterable[str]) -> str:
    return f"unknown variable `{name[:60]}`; the variables are {', '.join(known)}"


class _Checker:
    def __init__(self, known: Sequence[str], macros: set[str]) -> None:
        self._known = known
        self._macros = macros
        self.used: set[str] = set()

    def visit(self, children: Iterable[nodes.Node | None], scope: Scope) -> None:
        for node in children:
            if node is not None:
                _check_allowed(node)
                self._enter(node, scope)

    def _enter(self, node: nodes.Node, scope: Scope) -> None:
        match node:
            case nodes.Name() if node.ctx != "load":
                scope[node.name] = True
            case nodes.Name() | nodes.NSRef():
                is_own = node.name in scope if node.name in OWN_ONCE_SET else scope.get(node.name)
                if node.name in self._known and not is_own:
                    self.used.add(node.name)
                elif node.name not in scope and node.name not in self._macros:
                    _refuse(node, unknown_variable(node.name, self._known))
            case nodes.Call(node=nodes.Name(name=name)):
                if name not in scope and name not in self._macros and name not in FUNCTIONS:
                    _refuse(node, f"there is no function or macro `{name[:60]}`")
                self.visit(node.iter_child_nodes(exclude=("node",)), scope)
            case nodes.Assign():
                self.visit([node.node, node.target], scope)
            case nodes.AssignBlock():
                self.visit([*node.body, node.filter], scope.new_child())
                self.visit([node.target], scope)
            case nodes.FilterBlock():
                self.visit([*node.body, node.filter], scope.new_child())
            case nodes.With():
                self.visit(node.values, scope)
                self.visit([*node.targets, *node.body], scope.new_child())
            case nodes.For():
                self.visit([node.iter, *node.else_], scope.new_child())
                inner = scope.new_child()
                self.visit([node.target, node.test], inner)
                self.visit(node.body, inner.new_child({"loop": True}))
            case nodes.If():
                for branch in ([node.test, *node.body], node.elif_, node.else_):
                    inner = scope.new_child()
                    self.visit(branch, inner)
                    scope.update({name: False for name in inner.maps[0] if name not in scope})
            case nodes.Macro() | nodes.CallBlock():
                self.visit(node.iter_child_nodes(only=("call",)), scope)
                inner = scope.new_child(dict(_SET_IN_A_MACRO))
                self.visit([*node.args, *node.defaults, *node.body], inner)
            case _:
                self.visit(node.iter_child_nodes(), scope)


def _check_allowed(node: nodes.Node) -> None:
    if tag := _TAGS_THAT_LOAD_FILES.get(type(node)):
        _refuse(node, f"the tag `{tag}` is not allowed")
    match node:
        # Jinja itself finds an unknown name inside an `if` only when an item takes that branch.
        case nodes.Filter() if node.name not in FILTERS:
            _refuse(node, f"there is no filter `{node.name[:60]}`")
        case nodes.Test() if node.name not in TESTS:
            _refuse(node, f"there is no test `{node.name[:60]}`")
        case nodes.Getattr() if node.attr.startswith("__"):
            _refuse(node, f"the attribute `{node.attr[:60]}` is not allowed")
        case nodes.Tuple() if any(isinstance(item, nodes.Slice) for item in node.items):
            _refuse(node, "a slice beside another index is not allowed")
        case nodes.Const(value=str()) if storable(node.value) != node.value:
            _refuse(node, "a NUL or a surrogate in quoted text is not allowed")


def _refuse(node: nodes.Node, message: str) -> NoReturn:
    raise TemplateSyntaxError(message, node.lineno)
