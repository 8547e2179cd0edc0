"""No key, a revoked one, the wrong role or another project gets nothing, on any route or page."""

from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest

from gradewell.core.access import ROLES, local_caller
from gradewell.server import in_background
from gradewell.settings import load_settings
from tests.contract import able_judge
from tests.contract.api_samples import API
from tests.contract.page_samples import PAGES
from tests.contract.records import ITEMS, Records
from tests.contract.samples import Sample, routes
from tests.contract.scene import Callers, Watch, succeeded
from tests.support.api import ITEM, Api, ok


def new_admin(api):
    return ok(api.post("/v1/keys", json={"name": "first", "role": "admin"}), 201)["key"]


@pytest.fixture
def scene(serving, judge):
    judge.says(able_judge.answer)
    with serving(work=True) as api:
        key = new_admin(api)
        api.headers["Authorization"] = f"Bearer {key}"
        records = Records(api)
    settings = load_settings()
    with in_background(settings, local_caller("other")) as own, Api(own.url, own.key) as api:
        other_key = new_admin(api)
    with ExitStack() as stack:
        url = stack.enter_context(in_background(settings)).url
        records.api, other = (stack.enter_context(Api(url, one)) for one in (key, other_key))
        yield SimpleNamespace(
            records=records,
            other=other,
            ours=Callers(records.api, url, stack),
            theirs=Callers(other, url, stack, ["admin"]),
            watch=stack.enter_context(closing(Watch(settings.home, judge))),
        )


def test_every_route_and_page_has_a_sample():
    sampled = [sample.route for sample in API + PAGES]

    assert [
        (method, route.path) for method, route in routes() if (method, route) not in sampled
    ] == []


def test_only_the_rightful_caller_gets_anything(scene):
    ours, theirs, faults = scene.ours, scene.theirs, []
    shut_out = ours.nobodies()
    for blank in API + PAGES:
        holders, outsider, nobodies = ours.people, theirs.people["admin"], shut_out
        if blank in API:  # A session opens the pages alone.
            holders, outsider = ours.keys, theirs.keys["admin"]
            nobodies = [*shut_out[:2], ours.people["admin"]]
        sample, tries = blank.filled(scene.records), []
        if sample.role:
            lower = ROLES[: ROLES.index(sample.role)]
            tries = [(nobody, 401) for nobody in nobodies] + [(holders[r], 403) for r in lower]
            tries.append((outsider, sample.foreign or (404 if "$" in blank.path else None)))
        faults += [f"{blank.line}: {harm}" for harm in scene.watch.harms(sample, tries)]
        response = (holders[sample.role] if sample.role else ours.stranger()).ask(sample)
        if not succeeded(response):
            faults.append(f"{blank.line}: the rightful caller got {response.status_code}")

    assert not faults, "\n".join(faults)


def test_what_a_request_names_beside_its_path_stays_in_its_project(scene, judge):
    ours, theirs, records = scene.records.api, scene.other, scene.records
    outsider = scene.theirs.people["admin"]

    # Filters and cursors
    for path in ("/v1/grades", "/v1/reports", "/v1/labels", "/v1/labels/export", "/grade-rows"):
        filters = ["batch=$batch", "rubric=$rubric"]
        filters += ["grade_id=$item"] if "labels" in path else ["system=old", "search=view"]
        for query in filters:
            url = Sample(f"GET {path}?{query}").filled(records).url
            nothing = f"{path}?{query.partition('=')[0]}=nothing"
            assert ours.get(url).text != ours.get(nothing).text, url
            assert theirs.get(url).text == theirs.get(nothing).text, url
    for path in ("grades", "batches", "keys", "people", f"grades?batch={records.batch}"):
        first = ok(ours.get(f"/v1/{path}{'&' if '?' in path else '?'}limit=1"))
        sample = Sample(f"GET /v1/{path}{'&' if '?' in path else '?'}cursor={first['next_cursor']}")
        assert ok(ours.get(sample.url))["data"], path
        assert list(scene.watch.harms(sample, [(scene.theirs.keys["admin"], None)])) == []
    assert ours.fetch("/v1/grades", **{"metadata.team": "red"})["data"]
    assert theirs.fetch("/v1/grades", **{"metadata.team": "red"})["data"] == []

    # One's own batch as the way in
    own = theirs.submit(ITEMS)["id"]
    for line, body, status in [
        (f"GET /v1/comparisons?baseline={own}&candidate=$batch", None, 404),
        (f"GET /v1/comparisons?baseline=$batch&candidate={own}", None, 404),
        (f"GET /batches/{own}/compare?baseline=$batch", None, 200),
        (f"GET /batches/{own}/label?again=$item", None, 200),
        (f"POST /batches/{own}/label", {"grade": "$item", "verdict": "3"}, 404),
        (f"POST /batches/{own}/label", {"grade": "$item", "action": "skip"}, 404),
        (
            f"POST /batches/{own}/label",
            {"action": "undo", "label": "$label", "grade": "$item"},
            404,
        ),
        (f"GET /batches/{own}/label?last=$label&on=$item", None, None),
        ("DELETE /v1/rubrics/helpfulness/examples/$example", None, 404),
    ]:
        caller = scene.theirs.keys["admin"] if "/v1/" in line else outsider
        assert list(scene.watch.harms(Sample(line, body).filled(records), [(caller, status)])) == []

    # The cache, and idempotency keys
    for number, (path, body) in enumerate(
        [
            ("/v1/grades/absolute", ITEM),
            ("/v1/grades/bulk", {"items": [ITEM | {"response": "Five."}]}),
            ("/v1/batches", {"items": [ITEM]}),
        ]
    ):
        key, replies, calls = {"Idempotency-Key": f"key {number}"}, [], []
        for api in (ours, ours, theirs):
            replies.append(api.post(path, json=body, headers=key).json())
            calls.append(judge.requests)
        first, again, other = (reply.get("id") or reply["data"][0]["id"] for reply in replies)
        assert first == again != other
        assert calls[2] - calls[1] == (path != "/v1/batches")
    assert ours.grade()["cached"]
