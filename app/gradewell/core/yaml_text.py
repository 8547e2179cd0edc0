"""YAML as people mean it."""

import json
import re
from contextlib import suppress
from typing import Any

import yaml

from gradewell.core.errors import Invalid
from gradewell.core.text import excerpt


class _Loader(yaml.SafeLoader):
    """Keeps `yes`, `no`, `1:30` and dates as text, keeps keys as typed, and refuses repeats."""

    yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise yaml.MarkedYAMLError(None, None, "a key must be text", key.start_mark)
            if key.value in seen:
                problem = f"'{key.value}' is given twice"
                raise yaml.MarkedYAMLError(None, None, problem, key.start_mark)
            seen.add(key.value)
        self.flatten_mapping(node)
        return {key.value: self.construct_object(value, deep) for key, value in node.value}


for _tag, _pattern in {
    "bool": "true|True|TRUE|false|False|FALSE",
    "null": "~|null|Null|NULL|",
    "int": "[-+]?(?:0|[1-9][0-9_]{0,25})",
    "float": r"[-+]?(?:[0-9]+\.[0-9]*|\.[0-9]+|[0-9]+(?=[eE]))(?:[eE][-+]?[0-9]+)?",
    "merge": "<<",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"(?:{_pattern})$"), None)


def _once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise Invalid(f"not valid JSON: '{excerpt(key)}' is given twice.")
        found[key] = value
    return found


def parse_yaml(content: bytes) -> Any:
    """Parses YAML or JSON in UTF-8 or, with a byte order mark, UTF-16."""
    # YAML readers refuse some JSON: tabs, and emoji written as two escapes.
    with suppress(ValueError, RecursionError):
        return json.loads(content, object_pairs_hook=_once_each)
    try:
        return yaml.load(content, _Loader)
    except yaml.MarkedYAMLError as error:
        where = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        hint = " Indent with spaces, not tabs." if "\\t" in str(error.problem) else ""
        raise Invalid(f"{where}not valid YAML: {error.problem}.{hint}") from None
    except yaml.reader.ReaderError as error:
        raise Invalid(
            f"the character at position {error.position} cannot be read. Save the file as UTF-8."
        ) from None
    except (ValueError, RecursionError) as error:
        raise Invalid(f"not valid YAML: {error}.") from None
