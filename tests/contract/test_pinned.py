"""A program written against a release keeps working in every later one."""

import json

import pytest

from tests.contract import pinned
from tests.contract.pinned import API, DOCUMENT, NAMES, ROOT


@pytest.fixture(scope="module")
def texts():
    return pinned.current()


@pytest.mark.parametrize("path", [API, NAMES])
def test_nothing_that_was_released_is_broken(texts, path):
    assert pinned.breaks(ROOT, path, texts[path]) == []


def test_the_committed_files_are_up_to_date(texts):
    stale = [path for path, text in texts.items() if (ROOT / path).read_text() != text]

    assert stale == [], "Run: make contract"


def test_a_route_that_answers_in_text_still_fails_with_a_problem(api):
    replies = api.fetch("/openapi.json")["paths"]["/metrics"]["get"]["responses"]

    assert list(replies["default"]["content"]) == ["application/problem+json"]


def test_the_service_serves_that_document(api, texts):
    assert api.fetch("/openapi.json") == json.loads(texts[DOCUMENT])


def test_the_document_guarantees_each_field_of_a_reply_and_demands_none_with_a_default(api, texts):
    schemas = json.loads(texts[DOCUMENT])["components"]["schemas"]

    assert set(schemas["Grade"]["required"]) == set(api.grade())
    assert schemas["InlineTemplate"]["required"] == ["source"]
    assert "grade_id" not in schemas["Problem"]["required"]


@pytest.mark.parametrize(
    ("path", "name", "change"),
    [
        (API, '"/v1/judges"', "GET /v1/judges: is gone"),
        (NAMES, '"gradewell serve"', "gradewell serve: is gone"),
        (NAMES, '"--port"', "gradewell serve.--port: is gone"),
        (NAMES, '"GRADEWELL_HOME"', "GRADEWELL_HOME: is gone"),
        (NAMES, '"key_env"', "configuration.judges[additionalProperties].key_env: is gone"),
        (NAMES, '"both_orders"', "gradewell.AsyncClient.grade_relative.both_orders: is gone"),
        (NAMES, '"gradewell.ApiError.code"', "gradewell.ApiError.code: is gone"),
    ],
)
def test_a_refresh_refuses_a_break_until_the_release_is_deleted(
    texts, tmp_path, path, name, change
):
    assert pinned.refresh(tmp_path, texts) == []
    renamed = texts | {path: texts[path].replace(name, '"renamed"'), DOCUMENT: "another"}

    assert change in pinned.refresh(tmp_path, renamed)
    assert {one: (tmp_path / one).read_text() for one in texts} == texts
    (tmp_path / path).unlink()
    assert pinned.refresh(tmp_path, renamed) == []
    assert (tmp_path / path).read_text() == renamed[path]
