"""A request for each page and form, and one more for each way to name a record."""

from tests.contract.records import FILE, TEMPLATE
from tests.contract.samples import Sample
from tests.support.api import ITEM

_EDITOR = {"r.shown": "text", "r.criteria": "Is it kind?"}
_PART = {"r.shown": "weighted", "r.0.row": "1", "r.0.stored": "$rubric", "at": "r", "action": "use"}
_MAPPING = {"column.0": "instruction", "column.1": "response", "rubric": "helpfulness"}
_MONITOR = {"sample": "50", "rubrics": "helpfulness"}
_BATCH, _STORED = "/batches/$batch", "/rubrics/$rubric"
_ALIGNED = "/rubrics/$aligned_rubric"


def _library(kind, role):
    return [
        Sample(f"GET /{kind}s"),
        Sample(f"GET /{kind}s/${kind}"),
        Sample(f"GET /{kind}s/${kind}/diff"),
        Sample(f"GET /new-{kind}", role=role),
        Sample(f"GET /new-{kind}?from=${kind}", role=role, foreign=404),
        *(
            Sample(f"POST /{kind}s/$spare_{kind}/{action}", {"version": "1"}, role=role)
            for action in ("publish", "restore", "archive")
        ),
    ]


PAGES = [
    Sample("GET /static/app.js", role=None),
    Sample("GET /sign-in/$spare_token", role=None),
    Sample("POST /sign-in/$spare_token", role=None),
    *(Sample(f"GET {path}") for path in ("/", "/trends", "/playground", "/import-rubric")),
    Sample("POST /playground", ITEM),
    Sample("POST /playground", ITEM | {"rubric": "$rubric"}, foreign=422),
    Sample("POST /playground", ITEM | {"template": "$template"}, foreign=422),
    # Rubrics and templates
    *_library("rubric", "annotator"),
    *(Sample(f"GET {_STORED}/{tail}") for tail in ("edit", "export", "agreement")),
    Sample("POST /import-rubric", {"text": "criteria: Is it kind?"}),
    Sample("POST /import-rubric", {"text": "rubric: $rubric"}, foreign=422),
    Sample("POST /editor/save", _EDITOR | {"name": "$unused_name"}),
    Sample(
        "POST /editor/save", _EDITOR | {"name": "$spare_rubric", "base_version": "1"}, foreign=404
    ),
    Sample("POST /editor/rows", {"r.criteria": "Is it kind?", "r.shown": "scale", "action": "add"}),
    Sample("POST /editor/rows", _PART, foreign=404),
    Sample("POST /editor/preview", _EDITOR),
    Sample("POST /editor/try", _EDITOR | ITEM),
    Sample(f"POST {_STORED}/examples", ITEM | {"expected": "3"}),
    Sample(f"POST {_STORED}/examples/run"),
    Sample(f"GET {_STORED}/examples/$example"),
    Sample(f"POST {_STORED}/examples/$spare_example", {"expected": "4"}),
    Sample(f"POST {_STORED}/examples/$spare_example/delete"),
    *_library("template", "app"),
    Sample(
        "POST /template-editor/save",
        {"name": "$unused_name", "mode": "absolute", "source": TEMPLATE},
        role="app",
    ),
    Sample("POST /template-editor/preview", {"source": TEMPLATE}),
    # Alignments
    Sample(f"GET {_ALIGNED}/improve"),
    Sample(f"POST {_ALIGNED}/improve", {"max_cost_usd": "0"}),
    *(Sample(f"GET {_ALIGNED}/alignments/$alignment{tail}") for tail in ("", "/progress")),
    Sample(
        f"POST {_ALIGNED}/alignments/$spare_alignment/control", {"action": "cancel"}, role="app"
    ),
    Sample(f"POST {_ALIGNED}/alignments/$spare_alignment/delete", role="app"),
    # Batches
    Sample("GET /new-batch"),
    Sample("POST /new-batch", file=FILE),
    Sample("GET /uploads/$spare_upload"),
    Sample("POST /uploads/$spare_upload/estimate", _MAPPING),
    Sample("POST /uploads/$spare_upload", _MAPPING),
    Sample("GET /batches"),
    Sample(f"GET {_BATCH}"),
    *(Sample(f"GET {_BATCH}/{tail}") for tail in ("progress", "report", "results", "labels")),
    Sample(f"POST {_BATCH}/causes", {"low_up_to": "0"}),
    Sample(f"GET {_BATCH}/causes"),
    Sample("GET /compare?batch=$batch&batch=$spare_batch", foreign=404),
    *(Sample(f"GET {_BATCH}/{tail}") for tail in ("rows", "groups?group_by=system")),
    Sample("POST /batches/$spare_annotators_batch/rename", {"tags": "branch = main"}),
    Sample(f"GET {_BATCH}/compare"),
    Sample(f"GET {_BATCH}/compare/export?baseline_system=old&candidate_system=new"),
    *(
        Sample(line.format(f"{_BATCH}/{kind}"))
        for kind in ("again", "audit", "leaderboard")
        for line in ("GET {}", "POST {}/estimate", "POST {}")
    ),
    Sample("POST /batches/$spare_annotators_batch/control", {"action": "cancel"}),
    Sample("POST /batches/$spare_batch/delete", role="app"),
    Sample(f"POST {_BATCH}/verdicts", {"shown": "yes"}),
    # Monitors
    Sample("GET /monitors"),
    *(Sample(f"GET /monitors/$monitor{tail}") for tail in ("", "/report", "/rows", "/waiting")),
    Sample("POST /monitors/$monitor/causes", {"low_up_to": "0"}),
    Sample("GET /monitors/$monitor/causes"),
    Sample("GET /new-monitor", role="app"),
    Sample("POST /new-monitor", _MONITOR | {"name": "$unused_name"}, role="app"),
    Sample("GET /monitors/$monitor/edit", role="app"),
    Sample("POST /monitors/$spare_monitor/edit", _MONITOR, role="app"),
    Sample("POST /monitors/$spare_monitor/control", {"action": "pause"}, role="app"),
    Sample("POST /monitors/$spare_monitor/delete", role="app"),
    # Grades and labels
    Sample("GET /grades"),
    Sample("GET /grade-rows"),
    Sample("GET /grades/$grade"),
    Sample("GET /images/$image"),
    Sample("GET /report"),
    Sample("GET /label"),
    Sample("POST /label", {"action": "unskip"}),
    Sample(f"GET {_BATCH}/label"),
    Sample(f"POST {_BATCH}/label", {"grade": "$item", "verdict": "3"}),
    Sample(f"POST {_BATCH}/label", {"grade": "$item", "action": "skip"}),
    Sample(f"POST {_BATCH}/label", {"action": "unskip"}),
    Sample(f"POST {_BATCH}/label", {"action": "overlap", "overlap": "30"}),
    *(Sample(f"GET {_BATCH}/{tail}") for tail in ("sheet", "sheet/download")),
    Sample(f"POST {_BATCH}/sheet", file="grade_id,human_score\n$item,3"),
    # Keys and people
    Sample("GET /settings", role="admin"),
    Sample("POST /settings/people", {"person": "$unused_name"}, role="admin"),
    Sample("POST /settings/people/$person/link", role="admin"),
    Sample("POST /settings/people/$spare_person/role", {"role": "app"}, role="admin"),
    Sample("POST /settings/people/$spare_person/remove", role="admin"),
    Sample("POST /settings/keys", {"key_name": "another", "role": "app"}, role="admin"),
    Sample("POST /settings/keys/$spare_key/revoke", role="admin"),
    Sample("POST /sign-out"),  # Last, as it ends the sessions.
]
