"""Reading what an operator reads: the metrics, the log and the database itself."""

import json
from contextlib import contextmanager

import sqlalchemy as sa
from prometheus_client.parser import text_string_to_metric_families

from gradewell.store.engines import parse_url
from tests.support.api import Api, ok


class Scrape:
    def __init__(self, api):
        response = api.get("/metrics")
        assert response.status_code == 200, response.text
        self.text = response.text
        self._samples = [s for f in text_string_to_metric_families(self.text) for s in f.samples]

    def __call__(self, name, **labels):
        """The sum of the series that have these labels, or None if there is none."""
        found = [
            sample.value
            for sample in self._samples
            if sample.name == f"gradewell_{name}" and labels.items() <= sample.labels.items()
        ]
        return sum(found) if found else None


def log_lines(process, **having):
    lines = [json.loads(line) for line in process.output.rpartition("\n")[0].splitlines()]
    return [line for line in lines if having.items() <= line.items()]


def close(api):
    """Makes the first key, and gives it to `api`."""
    key = ok(api.post("/v1/keys", json={"name": "owner", "role": "admin"}), 201)["key"]
    api.headers["Authorization"] = f"Bearer {key}"
    return key


@contextmanager
def holder(admin, role="app", **limits):
    made = ok(admin.post("/v1/keys", json={"name": role, "role": role, "limits": limits}), 201)
    with Api(admin.base_url, made["key"]) as api:
        api.key_path = f"/v1/keys/{made['id']}"
        yield api


@contextmanager
def connected(database_url):
    engine = sa.create_engine(parse_url(database_url), poolclass=sa.NullPool)
    with engine.begin() as connection:
        yield connection


def every_row(database_url):
    """All that the database holds, by table, the job engine's tables included."""
    with connected(database_url) as connection:
        found, inspector = {}, sa.inspect(connection)
        for schema in set(inspector.get_schema_names()) - {"information_schema"}:
            for table in inspector.get_table_names(schema):
                rows = connection.execute(sa.text(f'SELECT * FROM "{schema}"."{table}"'))
                found[table] = [repr(tuple(row)) for row in rows]
        return found
