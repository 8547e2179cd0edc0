"""The commands, settings and Python names, each as a JSON Schema of what it takes."""

import dis
import inspect
from importlib import import_module
from typing import Unpack, get_args, get_origin

import typer
from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from gradewell import cli
from gradewell.cli.runs.file import _Keys
from gradewell.schemas.config import ConfigFile
from gradewell.settings import _Environment

_MODULES = ("gradewell", "gradewell.metrics", "gradewell.compat")
_FILES = {"configuration": ConfigFile, "run file": _Keys}
_DUNDERS = ("__init__", "__call__", "__enter__", "__aenter__")


def public_names():
    models = [(model, "validation") for model in _FILES.values()]
    references, definitions = models_json_schema(models, schema_generator=_Untitled)
    variables = _Environment.model_json_schema(schema_generator=_Untitled)["properties"]
    names = dict(of_command("gradewell", typer.main.get_command(cli.app)))
    names |= {f"GRADEWELL_{name.upper()}": schema for name, schema in variables.items()}
    names |= {name: references[model, "validation"] for name, model in _FILES.items()}
    for module in map(import_module, _MODULES):
        for name in module.__all__:
            names.update(of_python(f"{module.__name__}.{name}", getattr(module, name)))
    return {"names": dict(sorted(names.items()))} | definitions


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


def of_python(name, thing):
    yield name, _signature(thing)
    for member in _members(thing) if inspect.isclass(thing) else ():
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
        else:
            place = {} if one.kind is one.KEYWORD_ONLY else {"x-position": position}
            fields[one.name] = place | _default(one.default)
            required += [one.name] if one.default is one.empty else []
    kind = "async" if inspect.iscoroutinefunction(function) else "function"
    return {"x-kind": kind, "properties": fields, "required": required}


def _default(value):
    return {"default": value} if isinstance(value, int | float | str) else {}
