"""The commands, settings and Python names, each as a JSON Schema of what it takes."""

import dis
import inspect
import re
from typing import Unpack, get_args, get_origin

import typer
from pydantic.json_schema import GenerateJsonSchema, models_json_schema

import gradewell
from gradewell import cli, compat, metrics, testing
from gradewell.cli.runs.file import _Keys
from gradewell.compat import prompts
from gradewell.schemas.config import ConfigFile
from gradewell.settings import _Environment

_FILES = {"configuration": ConfigFile, "run file": _Keys}
_DUNDERS = ("__init__", "__call__", "__enter__", "__aenter__")
# Of these classes the manual shows only some members. Its words cannot tell which, since it uses
# such words as `name` and `code` for other things too.
_MEMBERS = {
    "gradewell.GradewellError": "",
    "gradewell.ApiError": "code status field errors grade_id request_id retry_after",
    "gradewell.compat.PrometheusEval": "__init__ absolute_grade single_absolute_grade "
    "relative_grade single_relative_grade",
    "gradewell.metrics.Metric": "__init__ config check score ascore calculator",
    "gradewell.metrics.MetricError": "",
    "gradewell.metrics.Runner": "run",
    "gradewell.metrics.Score": "__init__ value",
}
# Objects that a metric is handed. The manual shows their members, but not their classes' names.
_HANDED = {
    "judges": (metrics.Judges, "ask"),
    "judges.ask()": (metrics.JudgeReply, "verdict feedback"),
    "runner.run()": (metrics.CommandResult, "ok exit_code stdout stderr"),
}


def public_names():
    """All that the code offers. `shown` narrows it to what a release promises."""
    models = [(model, "validation") for model in _FILES.values()]
    references, definitions = models_json_schema(models, schema_generator=_Untitled)
    variables = _Environment.model_json_schema(schema_generator=_Untitled)["properties"]
    names = dict(of_command("gradewell", typer.main.get_command(cli.app)))
    names |= {f"GRADEWELL_{name.upper()}": schema for name, schema in variables.items()}
    names |= {name: references[model, "validation"] for name, model in _FILES.items()}
    exported = {module: module.__all__ for module in (gradewell, metrics, compat, testing)}
    exported[prompts] = [name for name in vars(prompts) if not name.startswith("_")]
    for module, members in exported.items():
        for member in members:
            name = f"{module.__name__}.{member}"
            names.update(of_python(name, getattr(module, member), _MEMBERS.get(name)))
    for name, (kind, members) in _HANDED.items():
        names.update(of_python(name, kind, members))
    return {"names": dict(sorted(names.items()))} | definitions


def shown(public, words):
    """Of `public_names`, the names, flags, keys and parameters that are among `words`."""

    def is_shown(word):
        return word in words or word in (*_DUNDERS, *_FILES, "file", "*", "**")

    def narrowed(schema):
        if "properties" not in schema:
            return schema
        fields = schema["properties"]
        kept = {name: one for name, one in fields.items() if is_shown(name)}
        # A call by position needs each argument that is required, or that comes before a shown one.
        last = max((one.get("x-position", -1) for one in kept.values()), default=-1)
        needed = {*schema.get("required", ()), *(f"argument {n + 1}" for n in range(last + 1))}
        by_position = {
            name: one
            for name, one in fields.items()
            if name.startswith("argument ") and (name in needed or "x-kind" not in schema)
        }
        return schema | {"properties": kept | by_position}

    names = {}
    for name, schema in public["names"].items():
        # The manual promises prometheus-eval's names and arguments without listing them.
        if name.startswith("gradewell.compat.") and not name.endswith("_evaluator"):
            names[name] = schema
        elif all(map(is_shown, re.findall(r"\w+", name))):
            names[name] = narrowed(schema)
    return {"names": names, "$defs": {name: narrowed(one) for name, one in public["$defs"].items()}}


class _Untitled(GenerateJsonSchema):
    def field_title_should_be_set(self, schema):
        return False


def of_command(name, command):
    fields, required = {}, []
    arguments = [one for one in command.params if one.param_type_name == "argument"]
    for one in command.params:
        schema = _default(one.default) | ({"x-variable": one.envvar} if one.envvar else {})
        if choices := one.type_descriptor.choices:
            schema["enum"] = list(choices)
        if one in arguments:
            spellings = [f"argument {arguments.index(one) + 1}"]
        else:
            spellings = [*one.opts, *one.secondary_opts]
            schema["x-kind"] = "flag" if one.is_flag else "value"
        fields |= dict.fromkeys(spellings, schema)
        required += spellings[:1] if one.required else []
    yield name, {"properties": fields, "required": required}
    for word, inner in getattr(command, "commands", {}).items():
        yield from of_command(f"{name} {word}", inner)


def of_python(name, thing, only=None):
    yield name, _signature(thing)
    for member in _members(thing) if inspect.isclass(thing) else ():
        if only is None or member in only.split():
            yield f"{name}.{member}", _signature(getattr(thing, member, None))


def _members(kind):
    names = set()
    for base in kind.__mro__:
        if base.__module__.partition(".")[0] == kind.__module__.partition(".")[0]:
            names |= {*vars(base), *inspect.get_annotations(base)}
            if inspect.isfunction(start := vars(base).get("__init__")):
                steps = dis.get_instructions(start)
                names |= {step.argval for step in steps if step.opname == "STORE_ATTR"}
    return sorted(name for name in names if not name.startswith("_") or name in _DUNDERS)


def _signature(function):
    if not (inspect.isfunction(function) or inspect.ismethod(function)):
        return {}
    fields, required = {}, []
    parameters = [
        one for one in inspect.signature(function).parameters.values() if one.name != "self"
    ]
    for position, one in enumerate(parameters):
        if get_origin(one.annotation) is Unpack:
            [keywords] = get_args(one.annotation)
            fields |= {name: {} for name in keywords.__annotations__}
            required += sorted(keywords.__required_keys__)
        elif one.kind in (one.VAR_POSITIONAL, one.VAR_KEYWORD):
            fields["*" if one.kind is one.VAR_POSITIONAL else "**"] = {}
        elif one.kind is one.KEYWORD_ONLY:
            fields[one.name] = _default(one.default)
            required += [one.name] if one.default is one.empty else []
        else:
            fields[one.name] = {"x-position": position} | _default(one.default)
            fields[f"argument {position + 1}"] = {}
            required += [f"argument {position + 1}"] if one.default is one.empty else []
    kind = "async" if inspect.iscoroutinefunction(function) else "function"
    return {"x-kind": kind, "properties": fields, "required": required}


def _default(value):
    return {"default": value} if isinstance(value, int | float | str) else {}
