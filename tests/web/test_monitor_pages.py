"""A monitor's pages, and the causes of its low grades."""

import re

from playwright.sync_api import expect

from tests.support.api import eventually, items, number, ok, refused
from tests.support.browser import Visitor, check
from tests.support.forms import submitted

RUDE = "<b>Rude</b>"


def answer(seen):
    """Every fourth item is rude."""
    if (n := number(seen)) is not None:
        return f"It is rude. [RESULT] {1 + n % 8 // 4}" if n % 4 == 0 else "Fine. [RESULT] 5"
    return (
        f"- {RUDE}: Insults the user." if "Name the causes" in seen.prompt else f"[RESULT] {RUDE}"
    )


def send(api, numbers, name="shop"):
    sent = [
        items(n + 1)[n] | {"metadata": {"model": "<i>large" if n % 4 else "<i>small"}}
        for n in numbers
    ]
    ok(api.post(f"/v1/monitors/{name}/items", json={"items": sent}), 202)
    eventually(lambda: not api.fetch(f"/v1/monitors/{name}")["pending"])


def create(api, **more):
    return ok(
        api.post("/v1/monitors", json={"name": "shop", "rubrics": ["helpfulness"]} | more), 201
    )


def test_a_new_monitor_shows_how_to_start_and_then_what_is_wrong(start, judge, chromium):
    judge.says(answer)
    api = start(work=True)
    with chromium(api.base_url) as page:
        page.goto("/monitors")
        page.get_by_role("link", name="New monitor").click()
        page.get_by_label("Name").first.fill("shop")
        page.get_by_label("Attributes to match").fill("service.name = <b>shop")
        page.get_by_label("Alert below").fill("3,5")
        check(page)
        page.get_by_role("button", name="Create the monitor").click()
        endpoint = f"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT={api.base_url.join('/v1/traces')}"
        expect(page.locator(".copyable pre")).to_contain_text(endpoint)
        expect(page.locator(".title")).to_contain_text("service.name is <b>shop")

        page.goto("/monitors")
        send(api, range(48))
        page.get_by_role("link", name="shop").click()
        expect(page.locator("#report .figures strong")).to_have_text(["4.12", "48", "48"])
        expect(page.locator("#report .limit")).to_have_attribute("y1", "37.5%")
        expect(page.locator(".rows tbody tr").first).to_contain_text("It is rude.")
        page.get_by_role("button", name="Find the causes").click()
        expect(page.locator("#causes tbody td")).to_contain_text([RUDE, "12", "100%"])
        page.set_viewport_size({"width": 360, "height": 800})
        check(page)
        for link in (RUDE, "model: <i>small"):
            page.goto("/monitors/shop")
            page.get_by_role("link", name=link).click()
            expect(page.locator(".rows tbody tr")).to_have_count(12)

        page.goto("/monitors/shop")
        page.get_by_role("button", name="Pause").click()
        expect(page.get_by_role("button", name="Resume")).to_be_visible()
        assert api.fetch("/v1/monitors/shop")["paused"]
        page.get_by_role("button", name="Delete").click()
        expect(page.get_by_text("No monitors yet")).to_be_visible()
        assert page.errors == []


def test_the_form_changes_only_what_was_edited_and_keeps_a_refused_entry(start):
    api = start()
    before = create(
        api,
        rubrics={"kind": "Is it kind?", "useful": "helpfulness@1"},
        match={"a=b": " spaced ", "retries": 0},
        sample=0.07,
        samples=2,
        one_call=True,
        alert={"rubric": "kind", "below": 3.5, "window_minutes": 90},
    )
    with Visitor(api.base_url) as visitor:
        form = submitted(visitor.get("/monitors/shop/edit").text) | {"rubrics": ["kind", "useful"]}
        form["one_call"] = "on"
        typed = {"budget": "$2.50", "sample": "7 %"}
        wrong = visitor.post("/monitors/shop/edit", data=form | {"sample": "250"})
        visitor.post("/monitors/shop/edit", data=form | typed).raise_for_status()

    assert (wrong.status_code, submitted(wrong.text)["sample"]) == (422, "250")
    assert api.fetch("/v1/monitors/shop") == before | {"max_cost_usd_per_day": 2.5}


def test_an_annotator_reads_and_labels_a_monitors_grades_and_no_batchs(working, judge):
    api = working
    judge.says(answer)
    create(api)
    send(api, range(4))
    api.stopped(api.submit([items(1)[0] | {"metadata": {"monitor": "shop"}}]))
    person = ok(api.post("/v1/people", json={"name": "ann", "role": "annotator"}), 201)
    api.headers["Authorization"] = f"Bearer {person['admin_key']}"
    query = "?metadata.monitor=shop"

    with Visitor(api.base_url, person["sign_in_path"]) as visitor:
        assert "/monitors/shop/delete" not in visitor.get("/monitors/shop").text
        assert "<h2>4 grades</h2>" in visitor.get(f"/report{query}").text
        assert len(re.findall('id="row-\\w{32}"', visitor.get(f"/grade-rows{query}").text)) == 4
        form = submitted(visitor.get(f"/label{query}&source=live").text)
        visitor.post(f"/label{query}&source=live", data=form | {"verdict": "4"}).raise_for_status()

    [label] = api.fetch("/v1/labels")["data"]
    assert "model" in api.fetch(f"/v1/grades/{label['grade_id']}")["metadata"]
    assert (label["annotator"], label["score"]) == ("ann", 4)


def test_causes_span_a_monitors_batches_and_are_paid_for_again_only_on_refresh(working, judge):
    api, path = working, "/v1/monitors/shop/causes"
    judge.says(answer)
    create(api)
    refused(api.post(path), 422, "invalid_request")

    def search(**body):
        ok(api.post(path, json=body), 202)
        return api.fetch(path, wait=60)

    send(api, [1])
    assert search()["counts"]["total"] == 0
    send(api, [0])
    first = search()
    ok(api.patch("/v1/monitors/shop", json={"samples": 2}))  # This starts another batch.
    send(api, [4, 5])

    assert (first["counts"]["graded"], search()) == (1, first)
    under = search(refresh=True)["causes"][0]["grade_ids"]
    listed = api.fetch("/v1/grades", cause=RUDE, **{"metadata.monitor": "shop"})["data"]
    assert sorted(grade["id"] for grade in listed) == under
    assert len({grade["batch_id"] for grade in listed}) == 2
    refused(api.post(path, json={"rubric": "unknown"}), 422, "invalid_request")
