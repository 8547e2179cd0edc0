import re
from contextlib import ExitStack

import pytest

from gradewell.core.access import local_caller
from gradewell.server import in_background
from gradewell.settings import load_settings
from tests.support.api import ITEM, Api, ok, refused


@pytest.fixture
def holder(each_api):
    """Makes a client that holds a new key."""
    with ExitStack() as stack:

        def make(role, project="default"):
            with (
                in_background(load_settings(), local_caller(project)) as running,
                Api(running.url, running.key) as owner,
            ):
                made = ok(owner.post("/v1/keys", json={"name": role, "role": role}), 201)
            return stack.enter_context(Api(each_api.base_url, made["key"]))

        yield make


def test_the_open_service_refuses_other_hosts_origins_and_proxies(api):
    own = str(api.base_url).rstrip("/")
    for headers in ({"Origin": own}, {"Host": "localhost:1"}, {"Host": "[::1]"}):
        ok(api.get("/v1/rubrics", headers=headers))
    for headers in (
        {"Host": "site.example"},
        {"Host": "127.0.0.1.site.example"},
        {"Origin": "https://site.example"},
        {"Origin": "null"},
        {"X-Forwarded-For": "203.0.113.9"},
    ):
        refused(api.get("/v1/rubrics", headers=headers), 403, "foreign_request")


def test_the_first_key_closes_every_route_but_health_and_docs(api):
    ok(api.post("/v1/keys", json={"name": "first", "role": "admin"}), 201)

    paths = api.fetch("/openapi.json")["paths"]
    for path, operations in paths.items():
        for method in operations:
            response = api.request(method, re.sub(r"{\w+}", "1", path), content="not JSON")
            assert response.status_code == (200 if path in ("/healthz", "/readyz") else 401), path
    assert len(paths) > 15
    assert "://" not in api.get("/docs").text


def test_a_revoked_key_stops_at_once_and_the_service_stays_closed(each_api, holder):
    admin = holder("admin")
    [key] = admin.fetch("/v1/keys")["data"]
    assert set(key) & {"key", "hash"} == set()
    ok(admin.delete(f"/v1/keys/{key['id']}"), 204)

    refused(admin.get("/v1/rubrics"), 401, "unauthorized")
    refused(each_api.get("/v1/rubrics"), 401, "unauthorized")


def test_a_key_is_stored_hashed(api, tmp_path):
    key = ok(api.post("/v1/keys", json={"name": "findable", "role": "app"}), 201)["key"]
    stored = b"".join(path.read_bytes() for path in (tmp_path / "home").glob("*.db*"))

    assert b"findable" in stored
    assert key.encode() not in stored


def test_each_role_may_do_what_the_manual_says(holder):
    template = {"mode": "absolute", "source": "{instruction}{response}{rubric}"}
    statuses = {}
    for role in ("annotator", "app", "admin"):
        client = holder(role)
        statuses[role] = [
            client.get("/v1/grades").status_code,
            client.post("/v1/prompts/preview", json=ITEM).status_code,
            client.post("/v1/rubrics", json={"name": role, "rubric": "Is it?"}).status_code,
            client.absolute().status_code,
            client.post("/v1/templates", json=template | {"name": role}).status_code,
            client.delete("/v1/grades/absent").status_code,
            client.get("/v1/keys").status_code,
        ]

    assert statuses == {
        "annotator": [200, 200, 201, 403, 403, 403, 403],
        "app": [200, 200, 201, 201, 201, 404, 403],
        "admin": [200, 200, 201, 201, 201, 404, 200],
    }


def test_projects_share_nothing(holder):
    red, blue = holder("admin", "red"), holder("admin", "blue")
    key = {"Idempotency-Key": "same"}
    path = f"/v1/grades/{red.grade(headers=key)['id']}"
    ok(red.post("/v1/rubrics", json={"name": "secret", "rubric": "Is it?"}), 201)
    ok(red.put("/v1/rubrics/honesty", json={"rubric": "Red's own"}))
    red_key = red.fetch("/v1/keys")["data"][0]["id"]

    for response in (
        *(blue.get(path + tail) for tail in ("", "/calls", "/setup")),
        blue.delete(path),
        blue.get("/v1/rubrics/secret"),
        blue.delete(f"/v1/keys/{red_key}"),
    ):
        refused(response, 404, "not_found")
    assert blue.fetch("/v1/grades")["data"] == []
    assert blue.fetch("/v1/rubrics/honesty")["version"] == 1
    assert blue.grade(headers=key)["usage"]["calls"] == 1
    wanted = {"name": "x", "role": "admin", "project": "red"}
    refused(blue.post("/v1/keys", json=wanted), 403, "forbidden")
