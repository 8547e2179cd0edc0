"""Frames and datasets as input, frames as results, and notebooks."""

import csv
import io
import re
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import PIL.Image
import pytest

from gradewell import Client, GradewellError
from tests.support.images import BLUE, RED, asking, part, text


@pytest.fixture
def client(start):
    with Client(str(start(work=True).base_url)) as made:
        yield made


def graded_both_ways(client, table):
    batch = client.wait_for_batch(client.create_batch(table, rubric="clarity"))
    return batch, [list(client.results(batch)), client.grade_bulk(table, rubric="clarity")]


def test_a_frame_goes_in_and_comes_out(client):
    frame = pd.DataFrame(
        {
            "question": ["Q", "=1+1"],
            "answer": ["NA", None],
            "context": [np.array(["a", "b"]), np.nan],
            "human_score": pd.array([5, pd.NA], dtype="Int64"),
            "weight": np.array([0.1, np.nan], dtype="float32"),
            "asked": [pd.Timestamp("2026-01-02T03:04:05"), pd.NaT],
            "metadata.area": pd.Categorical(["x", "y"]),
        },
        index=pd.Index(["007", "008"], name="id"),
    )

    batch, both = graded_both_ways(client, frame)

    for full, blank in both:
        assert (full.item_id, full.response, full.context) == ("007", "NA", ["a", "b"])
        assert full.fields == {"weight": 0.1, "asked": "2026-01-02T03:04:05"}
        assert (full.human_score, full.metadata) == (5, {"area": "x"})
        assert (blank.response, blank.context, blank.human_score) == ("", None, None)
    results = client.results_frame(batch)
    with Path(client.download_results(batch, "out.csv")).open(encoding="utf-8-sig") as file:
        assert list(results.columns) == next(csv.reader(file))
    assert results[["id", "instruction", "response", "score"]].to_numpy().tolist() == [
        ["007", "Q", "NA", 4],
        ["008", "=1+1", "", 4],
    ]
    kinds = results.dtypes[["score", "passed", "human_score"]]
    assert list(map(str, kinds)) == ["float64", "boolean", "Int64"]
    assert client.results_frame(batch, status="failed").shape == (0, results.shape[1])


def test_an_empty_cell_does_not_change_the_numbers_in_its_column(client):
    frame = pd.DataFrame(
        {"question": "Q", "answer": [4, None, 7], "reference": [4, 5.5, 8], "system": [1, 2, None]}
    )

    batch = client.wait_for_batch(client.create_batch(frame, metrics=["exact_match"]))

    for grades in (client.results(batch), client.grade_bulk(frame, metrics=["exact_match"])):
        found = [(one.system, one.metrics["exact_match"].value) for one in grades]
        assert found == [("1", 1), ("2", 0), (None, 0)]
    assert list(client.results_frame(batch, columns="original")["reference"]) == [4, 5.5, 8]


def test_a_streamed_dataset_is_read_by_rows_in_any_format(client):
    dataset = datasets.Dataset.from_dict({"prompt": ["Q", "Q"], "response": ["A", "B"]})

    for grades in graded_both_ways(client, dataset.to_iterable_dataset().with_format("pandas"))[1]:
        assert [one.response for one in grades] == ["A", "B"]


def test_a_dataset_with_images_and_class_labels(client):
    Path("blue.png").write_bytes(BLUE)
    dataset = datasets.Dataset.from_dict(
        {"prompt": ["Q"] * 2, "response": ["R"] * 2, "human_score": [4, -1]}
        | {"scan": [{"bytes": RED, "path": None}, {"bytes": None, "path": "blue.png"}]}
    )
    dataset = dataset.cast_column("scan", datasets.Image())
    dataset = dataset.cast_column("human_score", datasets.ClassLabel(names=list("12345")))
    decoded = pd.DataFrame({"prompt": ["Q"], "response": [PIL.Image.open(io.BytesIO(RED))]})

    for red, blue in graded_both_ways(client, dataset.with_format("numpy"))[1]:
        assert (float(red.human_score), blue.human_score) == (5, None)
        assert red.instruction == asking(part(RED), text("Q"))
        assert blue.instruction == asking(part(BLUE), text("Q"))
    for [grade] in graded_both_ways(client, decoded)[1]:
        assert grade.response == [part(RED)]
    for send in (client.create_batch, client.grade_bulk):
        with pytest.raises(GradewellError, match=r"Pass one, such as dataset\['test'\]"):
            send(datasets.DatasetDict(test=dataset))
        with pytest.raises(GradewellError, match=r"'image'.*images or recordings"):
            send(decoded.assign(response="R", image="photos/1.png"), rubric="clarity")
    with pytest.raises(GradewellError, match="'instruction' and 'input' could both be"):
        client.grade_bulk(pd.DataFrame({"instruction": ["Q"], "input": ["I"], "output": ["R"]}))


def test_a_notebook_shows_figures_and_keeps_text_as_text(client, judge):
    markup, batches = "<img src=x>", []
    for score in (4, 2):
        judge.says(f"{markup} [RESULT] {score}")
        row = {"instruction": markup, "response": f"{score}", "system": markup}
        made = client.create_batch([row], rubric="clarity", name=markup)
        batches.append(client.wait_for_batch(made))

    for record, figure in [
        (next(client.results(batches[0])), "Score 4 on 1–5"),
        (batches[0], "1 of 1 graded"),
        (client.get_batch_report(batches[0], group_by="system"), "mean score of 4.00"),
        (client.compare(*batches), "1 fell"),
        (client.compare_runs(batches[0], batches[1:]), "-2.00"),
    ]:
        html = record._repr_html_()
        assert (figure in html, "&lt;img src=x&gt;" in html, markup in html) == (True, True, False)


def test_a_notebook_calls_the_mean_of_pairs_a_win_rate(client, judge):
    judge.says("Better. [RESULT] A")
    pair = {"instruction": "Q", "response_a": "A", "response_b": "B", "fields": {"area": "x"}}
    batch = client.wait_for_batch(client.create_batch([pair], rubric="clarity"))

    report = client.get_batch_report(batch, group_by=["fields.area", "fields.other"])

    cells = re.findall(r">([^<]+)</t[hd]>", report._repr_html_())
    assert cells[-5:-1] == ["Win rate of A", "x / (none)", "1", "0"]
    assert cells[-1].startswith("50%")
