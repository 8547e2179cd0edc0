"""Whether a response is JSON, and of the right shape."""

import json
from functools import cached_property
from typing import Any, NoReturn

from pydantic import Field, field_validator

from gradewell.core.text import as_text, excerpt
from gradewell.metrics.base import Metric
from gradewell.metrics.scores import Score
from gradewell.schemas.base import Input

_SCHEMA_CHARS = 50_000


class _Parsing(Input):
    allow_fence: bool = Field(False, description="Accept JSON inside a Markdown code fence.")

    def parse(self, response: str) -> Any:
        text = response.strip()
        if self.allow_fence and text.startswith("```") and text.endswith("```"):
            text = text[3:-3].removeprefix("json").removeprefix("JSON")
        return json.loads(text, parse_constant=_refuse)


class ValidJson(Metric):
    """1 if the response is JSON."""

    config: _Parsing
    allowed_values = (0, 1)

    def check(self, response: str) -> Score:
        try:
            value = self.config.parse(response)
        except ValueError as error:
            return Score(0, f"Not JSON: {error}.")
        fault = self._fault(value)
        return Score(int(fault is None), fault)

    def _fault(self, value: Any) -> str | None:
        return None


class JsonSchema(ValidJson):
    """1 if the response is JSON that fits `schema`."""

    class Config(_Parsing):
        shape: dict[str, Any] = Field(alias="schema")

        @field_validator("shape")
        @classmethod
        def _is_a_schema(cls, schema: dict[str, Any]) -> dict[str, Any]:
            if len(as_text(schema)) > _SCHEMA_CHARS:
                raise ValueError(f"is over the limit of {_SCHEMA_CHARS:,} characters")
            _check_schema(schema)
            return schema

    config: Config

    @cached_property
    def _validator(self) -> Any:
        from referencing import Registry

        # Without a registry of its own, the library would fetch what a $ref points to.
        return _validator_type(self.config.shape)(self.config.shape, registry=Registry())

    def _fault(self, value: Any) -> str | None:
        from jsonschema.exceptions import best_match

        fault = best_match(self._validator.iter_errors(value))
        return fault and f"{fault.json_path}: {excerpt(fault.message, 300)}"


def _validator_type(schema: dict[str, Any]) -> Any:
    from jsonschema import Draft202012Validator, validators

    if not isinstance(schema.get("$schema", ""), str):
        raise ValueError("$schema must be text")
    return validators.validator_for(schema, Draft202012Validator)


def _check_schema(schema: dict[str, Any]) -> None:
    from jsonschema import SchemaError
    from referencing import Registry, Resource
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    def follow(resource: Any, resolver: Any) -> None:
        reference = isinstance(resource.contents, dict) and resource.contents.get("$ref")
        try:
            if isinstance(reference, str):
                resolver.lookup(reference)
        except Unresolvable:
            raise ValueError(
                f"the $ref {excerpt(str(reference))} is not in the schema, and nothing is fetched"
            ) from None
        for inner in resource.subresources():
            follow(inner, resolver.in_subresource(inner))

    try:
        _validator_type(schema).check_schema(schema)
    except SchemaError as error:
        raise ValueError(f"is not a JSON Schema: {excerpt(error.message, 200)}") from None
    except (RecursionError, OverflowError):
        raise ValueError("holds a pattern that cannot be compiled") from None
    root = Resource.from_contents(schema, DRAFT202012)
    follow(root, Registry().resolver_with_root(root))


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"it holds {constant}")
