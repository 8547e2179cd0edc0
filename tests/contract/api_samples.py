"""A request for each route of the API, and one more for each way to name a record."""

import json

from tests.contract.records import FILE, ITEMS, TEMPLATE
from tests.contract.samples import Sample
from tests.support.api import ITEM, PAIR

_MANY = {"items": ITEMS[:2], "rubric": "helpfulness"}
_RUBRIC = {"rubric": "$rubric"}
_RANKING = {"instruction": "Why?", "responses": ["So.", "Thus.", "No."], "rubric": "helpfulness"}
_LABELS = {"criteria": "Is it?", "labels": {"yes": {"score": 1}, "no": {"score": 0}}}
_CHECKLIST = {
    "checklist": [{"criterion": "Right", "points": 5}, {"criterion": "Rude", "points": -3}]
}
_WEIGHTED = {"parts": [{"name": "a", "weight": 2, "rubric": _LABELS}, {"name": "b"} | _RUBRIC]}
_ALIGNMENTS = "/v1/rubrics/$aligned_rubric/alignments"
_MONITOR = {"name": "$unused_name", "match": {"service.name": "bot"}, "sample": 0.5}
_EXAMPLE = {"instruction": "Why?", "response": "So.", "score": 3}


def _library(kind, role, content, new):
    stored, spare = f"/v1/{kind}s/${kind}", f"/v1/{kind}s/$spare_{kind}"
    return [
        Sample(f"GET /v1/{kind}s"),
        Sample(f"POST /v1/{kind}s", content | new | {"name": "$unused_name"}, role=role),
        *(Sample(f"GET {stored}{tail}") for tail in ("", "/versions", "/versions/1")),
        Sample(f"PUT {spare}", content, role=role),
        Sample(f"POST {spare}/publish", {"version": 1}, role=role),
        Sample(f"DELETE {spare}", role=role),
    ]


def _submissions(path):
    many = _MANY | {"items": ITEMS if path == "/v1/audits" else ITEMS[:2]}
    options = {"rubric": "helpfulness", "columns": {"system": "system"}}
    return [
        Sample(f"POST {path}", many),
        Sample(f"POST {path}", many | _RUBRIC, foreign=422),
        Sample(f"POST {path}", {"from_batch": "$batch"}, foreign=404),
        Sample(f"POST {path}", {"from_batch": "$batch", "dry_run": True}, foreign=404),
        Sample(f"POST {path}/upload", {"options": json.dumps(options)}, FILE),
        Sample(
            f"POST {path}/upload", {"options": json.dumps(options | _RUBRIC)}, FILE, foreign=422
        ),
    ]


API = [
    *(Sample(f"GET {path}", role=None) for path in ("/healthz", "/readyz", "/openapi.json")),
    *(Sample(f"GET {path}", role=None) for path in ("/docs", "/docs/oauth2-redirect")),
    Sample("GET /static-offline-docs/swagger-ui.css", role=None),
    Sample("GET /metrics", role="app"),
    Sample("GET /v1/judges"),
    Sample("GET /v1/metrics"),
    # Grades
    Sample("POST /v1/grades/absolute", ITEM, role="app"),
    Sample("POST /v1/grades/absolute", ITEM | _RUBRIC, role="app", foreign=422),
    Sample("POST /v1/grades/absolute", ITEM | {"template": "$template"}, role="app", foreign=422),
    Sample("POST /v1/grades/absolute", ITEM | {"background": True}, role="app"),
    Sample("POST /v1/grades/absolute", ITEM | {"rubric": _CHECKLIST}, role="app"),
    Sample("POST /v1/grades/absolute", ITEM | {"rubric": _WEIGHTED}, role="app", foreign=422),
    Sample("POST /v1/grades/bulk", _MANY | {"rubric": _LABELS, "metrics": ["length"]}, role="app"),
    Sample("POST /v1/grades/relative", PAIR, role="app"),
    Sample("POST /v1/grades/bulk", _MANY, role="app"),
    Sample("POST /v1/grades/bulk", {"items": [ITEM | _RUBRIC]}, role="app", foreign=422),
    Sample("POST /v1/prompts/preview", ITEM),
    Sample("POST /v1/prompts/preview", ITEM | _RUBRIC, foreign=422),
    Sample("POST /v1/prompts/preview", ITEM | {"template": "$template"}, foreign=422),
    Sample("GET /v1/grades"),
    *(Sample(f"GET /v1/grades/$grade{tail}") for tail in ("", "/calls", "/setup")),
    Sample("DELETE /v1/grades/$spare_grade", role="app"),
    Sample("POST /v1/rankings", _RANKING, role="app"),
    Sample("POST /v1/rankings", _RANKING | _RUBRIC, role="app", foreign=422),
    Sample("GET /v1/rankings/$ranking"),
    # Batches
    *_submissions("/v1/batches"),
    Sample("GET /v1/batches"),
    *(Sample(f"GET /v1/batches/$batch{tail}") for tail in ("", "/events", "/results", "/report")),
    Sample("GET /v1/batches/$batch/results?format=csv"),
    Sample("PATCH /v1/batches/$batch", {"label_overlap": 0.5}),
    # An annotator controls only the batches that annotators started.
    Sample("PATCH /v1/batches/$spare_batch", {"max_cost_usd": 1}, role="app"),
    *(
        Sample(f"POST /v1/batches/$spare_batch/{action}", role="app")
        for action in ("pause", "resume", "cancel", "retry")
    ),
    Sample("DELETE /v1/batches/$spare_batch", role="app"),
    # Reports
    Sample("POST /v1/batches/$batch/causes", {"max_score": 0}),
    Sample("GET /v1/batches/$batch/causes"),
    Sample("GET /v1/reports"),
    Sample(
        "GET /v1/comparisons?baseline=$batch&baseline_system=old&candidate_system=new", foreign=404
    ),
    Sample(
        "GET /v1/comparisons/export?baseline=$batch&baseline_system=old&candidate_system=new",
        foreign=404,
    ),
    Sample("GET /v1/comparisons/runs?baseline=$batch&candidates=$spare_batch", foreign=404),
    Sample("GET /v1/rubrics/$rubric/agreement"),
    Sample("GET /v1/rubrics/helpfulness/agreement"),
    *_submissions("/v1/leaderboards"),
    Sample("GET /v1/leaderboards/$leaderboard"),
    *_submissions("/v1/audits"),
    Sample("GET /v1/audits/$audit"),
    # Rubrics and templates
    *_library("rubric", "annotator", {"rubric": "Is it kind?"}, {}),
    *_library("template", "app", {"source": TEMPLATE}, {"mode": "absolute"}),
    Sample("POST /v1/rubrics", {"name": "$unused_name"} | _RUBRIC, foreign=422),
    Sample(
        "POST /v1/rubrics",
        {"name": "$unused_name", "rubric": {"parts": [{"name": "part"} | _RUBRIC]}},
        foreign=422,
    ),
    Sample("POST /v1/rubrics/try", _MANY),
    Sample("POST /v1/rubrics/try", _MANY | _RUBRIC, foreign=422),
    Sample("POST /v1/rubrics/draft", {"criteria": "Is it kind?"}),
    Sample("GET /v1/rubrics/$rubric/examples"),
    Sample("POST /v1/rubrics/$spare_rubric/examples", _EXAMPLE),
    Sample("POST /v1/rubrics/$rubric/examples/run", {}),
    Sample("POST /v1/rubrics/helpfulness/examples/run", _RUBRIC, foreign=422),
    Sample("GET /v1/rubrics/$rubric/examples/$example"),
    Sample("PATCH /v1/rubrics/$rubric/examples/$spare_example", {"response": "Thus.", "score": 4}),
    Sample("DELETE /v1/rubrics/$rubric/examples/$spare_example"),
    # Alignments
    Sample(f"POST {_ALIGNMENTS}", {"max_cost_usd": 0}),
    *(Sample(f"GET {_ALIGNMENTS}{tail}") for tail in ("", "/readiness", "/$alignment")),
    # An annotator controls only those that annotators started.
    Sample(f"PATCH {_ALIGNMENTS}/$alignment", {"max_cost_usd": 0}, role="app"),
    *(
        Sample(f"POST {_ALIGNMENTS}/$spare_alignment/{action}", role="app")
        for action in ("pause", "resume", "cancel")
    ),
    Sample(f"DELETE {_ALIGNMENTS}/$spare_alignment", role="app"),
    # Monitors
    Sample("POST /v1/traces", {"resourceSpans": []}, role="app"),
    Sample("POST /v1/monitors", _MONITOR | {"rubrics": ["helpfulness"]}, role="app"),
    Sample("POST /v1/monitors", _MONITOR | {"rubrics": ["$rubric"]}, role="app", foreign=422),
    *(Sample(f"GET /v1/monitors{tail}") for tail in ("", "/$monitor")),
    Sample("POST /v1/monitors/$monitor/causes", {"max_score": 0}),
    Sample("GET /v1/monitors/$monitor/causes"),
    Sample("PATCH /v1/monitors/$spare_monitor", {"sample": 0.5}, role="app"),
    Sample("POST /v1/monitors/$spare_monitor/pause", role="app"),
    Sample("POST /v1/monitors/$spare_monitor/resume", role="app"),
    Sample("POST /v1/monitors/$spare_monitor/items", {"items": ITEMS[:2]}, role="app"),
    Sample("DELETE /v1/monitors/$spare_monitor", role="app"),
    # Labels
    Sample("POST /v1/labels", {"grade_id": "$grade", "score": 3}, foreign=404),
    Sample("POST /v1/batches/$batch/labels/next", {"queue": "random"}),
    Sample("POST /v1/labels/next", {"annotator": "reviewer 1"}),
    Sample("GET /v1/batches/$batch/labels/sheet"),
    Sample("POST /v1/batches/$batch/labels/upload", {"options": "{}"}, "grade_id,label1\n$item,3"),
    Sample("GET /v1/labels"),
    Sample("GET /v1/labels/export"),
    Sample("GET /v1/labels/$label"),
    # An annotator deletes only their own.
    Sample("DELETE /v1/labels/$spare_label", role="app"),
    # Keys and people
    Sample("POST /v1/keys", {"name": "another", "role": "app"}, role="admin"),
    Sample(
        "POST /v1/keys",
        {"name": "a", "role": "app", "project": "default"},
        role="admin",
        foreign=403,
    ),
    Sample("GET /v1/keys", role="admin"),
    Sample("GET /v1/keys/$key", role="admin"),
    Sample("PATCH /v1/keys/$key", {"limits": {"tokens_per_day": 1000}}, role="admin"),
    Sample("DELETE /v1/keys/$spare_key", role="admin"),
    Sample("POST /v1/people", {"name": "$unused_name"}, role="admin"),
    Sample("GET /v1/people", role="admin"),
    Sample("POST /v1/people/$person/link", role="admin"),
    Sample("PATCH /v1/people/$spare_person", {"role": "app"}, role="admin"),
    Sample("DELETE /v1/people/$spare_person", role="admin"),
]
