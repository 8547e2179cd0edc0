"""A project with a record of every kind. A sample's `$name` stands for that attribute."""

import json
import secrets
from functools import cached_property

from tests.contract.able_judge import SECRET
from tests.support.api import ITEM, Api, eventually, ok
from tests.support.browser import Visitor
from tests.support.images import hash_of, part, picture

TEMPLATE = "{{ rubric }} {{ instruction }} {{ response }} Give [RESULT] and {{ verdicts }}."
ITEMS = [
    {"instruction": f"Question {n}", "response": f"Answer of {system}", "system": system}
    for n in range(5)
    for system in ("old", "new")
]
FILE = "\n".join(map(json.dumps, ITEMS))


class Records:
    """Those that are `spare` are made anew each time, for a request that uses them up."""

    def __init__(self, api):
        """`api` is an admin's client, of a service that has a worker."""
        self.api = api
        self.rubric, self.template = self.spare_rubric, self.spare_template
        self.grade, self.example = self.spare_grade, self.spare_example
        self.key, self.person = self.spare_key, self.spare_person
        self.batch, self.audit, self.leaderboard = (
            api.stopped(self._start(kind))["id"] for kind in ("batches", "audits", "leaderboards")
        )
        ranked = {"instruction": SECRET, "responses": [SECRET, "No."], "rubric": self.rubric}
        self.ranking = self._make("rankings", **ranked)["id"]
        drawn = picture(f"#{secrets.token_hex(3)}")
        api.grade(response=[part(drawn)])
        self.image = hash_of(drawn)
        self.item = api.results({"id": self.batch})[0]["id"]
        self.label = self._make("labels", grade_id=self.item, score=2, note=SECRET)["id"]
        self.aligned_rubric = self.spare_rubric
        labelled = [self._items[0] | {"instruction": f"{SECRET} {n}"} for n in range(40)]
        api.stopped(self._start("batches", items=labelled, rubric=self.aligned_rubric))
        self.alignment = self.spare_alignment
        self.monitor = self.spare_monitor
        ok(api.post(f"/v1/monitors/{self.monitor}/items", json={"items": self._items[:2]}), 202)
        eventually(lambda: not api.fetch(f"/v1/monitors/{self.monitor}")["pending"])

    def __getitem__(self, name):
        return getattr(self, name)

    @property
    def unused_name(self):
        return f"name_{secrets.token_hex(4)}"

    @property
    def spare_rubric(self):
        rubric = {"criteria": f"Is it like {SECRET}?"}
        return self._make("rubrics", name=self.unused_name, rubric=rubric)["name"]

    @property
    def spare_template(self):
        source = f"{SECRET} {TEMPLATE}"
        return self._make("templates", name=self.unused_name, mode="absolute", source=source)[
            "name"
        ]

    @property
    def spare_example(self):
        example = {"instruction": SECRET, "response": SECRET, "score": 3}
        return self._make(f"rubrics/{self.rubric}/examples", **example)["id"]

    @property
    def spare_grade(self):
        item = ITEM | {"response": SECRET, "rubric": self.rubric, "metadata": {"team": "red"}}
        return self.api.grade(**item)["id"]

    @property
    def spare_label(self):
        return self._make("labels", grade_id=self.spare_grade, score=2, note=SECRET)["id"]

    @property
    def spare_batch(self):
        """Paused, since its cap allows no call."""
        batch = self._start("batches", items=self._items[:1], max_cost_usd=0, cache=False)
        return ok(self.api.post(f"/v1/batches/{batch['id']}/pause"))["id"]

    @property
    def spare_alignment(self):
        """Paused, since its cap allows no call."""
        path = f"/v1/rubrics/{self.aligned_rubric}/alignments"
        begun = ok(self.api.post(path, json={"max_cost_usd": 0}), 202)
        return ok(self.api.post(f"{path}/{begun['id']}/pause"))["id"]

    @property
    def spare_monitor(self):
        body = {"name": self.unused_name, "rubrics": [self.rubric], "match": {"name": SECRET}}
        return self._make("monitors", **body)["name"]

    @property
    def spare_annotators_batch(self):
        key = self._make("keys", name=SECRET, role="annotator")["key"]
        with Api(self.api.base_url, key) as annotator:
            return annotator.submit(self._items[:1], max_cost_usd=0)["id"]

    @property
    def spare_key(self):
        return self._make("keys", name=SECRET, role="app")["id"]

    @property
    def spare_person(self):
        return self._make("people", name=f"{SECRET} {self.unused_name}")["id"]

    @property
    def spare_token(self):
        return self._make(f"people/{self.person}/link")["sign_in_path"].rpartition("/")[2]

    @property
    def spare_upload(self):
        with Visitor(self.api.base_url) as visitor:
            visitor.headers["Authorization"] = self.api.headers["Authorization"]
            page = visitor.post("/new-batch", files={"file": ("a.jsonl", self._file)})
        return page.url.path.removeprefix("/uploads/")

    @cached_property
    def _items(self):
        return [
            item | {"instruction": f"{SECRET} {item['instruction']}", "human_score": 1 + n % 5}
            for n, item in enumerate(ITEMS)
        ]

    @property
    def _file(self):
        return "\n".join(map(json.dumps, self._items))

    def _start(self, kind, **options):
        body = {"items": self._items, "rubric": self.rubric, "name": SECRET} | options
        return ok(self.api.post(f"/v1/{kind}", json=body), 202)

    def _make(self, path, **body):
        return ok(self.api.post(f"/v1/{path}", json=body), 201)
