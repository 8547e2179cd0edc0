"""Finding, downloading and converting models, against a hub of our own on loopback."""

import hashlib
import json
import os
import socket
import struct
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec

import pytest
from huggingface_hub import close_session, constants

from gradewell.core.errors import ConfigError
from gradewell.judge.embedded.models import (
    DEFAULT_FILE,
    DEFAULT_MODEL,
    DEFAULT_REPO,
    FALLBACK_MODEL,
    find_model,
)
from tests.support.needs import missing

Q_PROJ = "model.layers.0.self_attn.q_proj.weight"
CONFIG = {
    "model_type": "llama",
    "vocab_size": 4,
    "max_position_embeddings": 64,
    "num_hidden_layers": 1,
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_attention_heads": 8,
    "rope_theta": 10000,
    "rms_norm_eps": 1e-5,
}
TOKENIZER = {
    "model": {"type": "BPE", "vocab": {"a": 0, "b": 1, "ab": 2}, "merges": [["a", "b"]]},
    "added_tokens": [{"id": 3, "content": "<end>", "special": True}],
    "pre_tokenizer": {
        "pretokenizers": [{"type": "Digits", "individual_digits": True}, {"type": "ByteLevel"}]
    },
}


def safetensors(name, shape, values):
    data = b"".join(struct.pack("<f", value)[2:] for value in values)
    entry = {"dtype": "BF16", "shape": shape, "data_offsets": [0, len(data)]}
    header = json.dumps({name: entry}).encode()
    return len(header).to_bytes(8, "little") + header + data


def checkpoint(config=CONFIG, tokenizer=TOKENIZER):
    """A tiny model in SmolLM2's format, whose one matrix has its row numbers for values."""
    return {
        "config.json": json.dumps(config).encode(),
        "tokenizer.json": json.dumps(tokenizer).encode(),
        "tokenizer_config.json": b'{"eos_token": "<end>", "chat_template": "{{ messages }}"}',
        "model.safetensors": safetensors(Q_PROJ, [32, 32], [i // 32 for i in range(1024)]),
    }


class Hub(BaseHTTPRequestHandler):
    """Serves `server.repos`, where a repository is its files or the status that refuses it."""

    def do_GET(self):
        self.server.requests.append(self.path)
        repo, _, name = self.path.removeprefix("/api/models")[1:].partition("/resolve/main/")
        files = self.server.repos.get(repo, 404)
        if isinstance(files, int):
            status, body = files, b""
        elif name:
            status, body = (200, files[name]) if name in files else (404, b"")
        else:
            siblings = [{"rfilename": each} for each in files]
            status, body = 200, json.dumps({"id": repo, "siblings": siblings}).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("X-Repo-Commit", "a" * 40)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


def point_at(port, monkeypatch):
    """The library reads HF_ENDPOINT once, at import, into these constants."""
    url = f"http://127.0.0.1:{port}"
    monkeypatch.setenv("HF_ENDPOINT", url)
    monkeypatch.setattr(constants, "ENDPOINT", url)
    template = url + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)


@pytest.fixture(autouse=True)
def hub(monkeypatch, tmp_path):
    if not find_spec("gguf"):
        missing("the `local` extra")
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.repos, server.requests = {FALLBACK_MODEL: checkpoint()}, []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        point_at(server.server_port, monkeypatch)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        close_session()
        yield server
        close_session()
        server.shutdown()


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "models"


def test_the_default_is_downloaded_once(hub, folder, caplog):
    hub.repos[DEFAULT_REPO] = {DEFAULT_FILE: b"weights"}
    model = find_model(None, folder)
    assert (model.path.read_bytes(), model.name, model.trial) == (b"weights", DEFAULT_FILE, False)
    hub.requests.clear()
    assert find_model(None, folder) == model
    assert hub.requests == []
    assert "refused" not in caplog.text


def test_a_download_shows_progress_on_stderr_alone(hub, tmp_path):
    hub.repos["me/one"] = {"one.gguf": b"weights"}
    script = "from gradewell.judge.embedded.hub import fetch; fetch('me/one', 'one.gguf')"
    env = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    env |= {"HF_ENDPOINT": constants.ENDPOINT, "HF_HOME": str(tmp_path), "DO_NOT_TRACK": "1"}
    done = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, check=True)
    assert done.stdout == b""
    assert b"one.gguf: 100%" in done.stderr


@pytest.mark.parametrize("status", [403, 404])
def test_a_refused_default_falls_back_and_says_so_every_time(status, hub, folder, caplog):
    hub.repos[DEFAULT_REPO] = status
    model = find_model(None, folder)
    assert (model.name, model.trial) == (FALLBACK_MODEL, True)
    assert f"HTTP {status}" in caplog.text

    hub.requests.clear()
    caplog.clear()
    assert find_model(None, folder) == model
    assert hub.requests == []
    assert f"GRADEWELL_EMBEDDED_MODEL={DEFAULT_MODEL}" in caplog.text

    hub.repos[DEFAULT_REPO] = {DEFAULT_FILE: b"weights"}
    assert find_model(DEFAULT_MODEL, folder) == find_model(None, folder)


def test_having_named_the_fallback_does_not_displace_the_default(hub, folder):
    hub.repos[DEFAULT_REPO] = {DEFAULT_FILE: b"weights"}
    find_model(FALLBACK_MODEL, folder)
    assert find_model(None, folder).name == DEFAULT_FILE


@pytest.mark.parametrize(
    ("name", "status"),
    [(None, 500), (None, 429), (None, 401), (DEFAULT_MODEL, 403), (DEFAULT_REPO, 404)],
)
def test_other_failures_and_named_models_never_fall_back(name, status, hub, folder):
    hub.repos[DEFAULT_REPO] = status
    with pytest.raises(ConfigError, match=f"HTTP {status}.*GRADEWELL_EMBEDDED_MODEL"):
        find_model(name, folder)
    assert not any(FALLBACK_MODEL in path for path in hub.requests)


@pytest.mark.parametrize("name", [None, "me/some"])
def test_an_unreachable_hub_is_an_error(name, folder, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        point_at(closed.getsockname()[1], monkeypatch)
        with pytest.raises(ConfigError, match=r"could not be reached.*HF_ENDPOINT"):
            find_model(name, folder)


def test_offline_mode_is_named_as_the_cause(folder, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(ConfigError, match="HF_HUB_OFFLINE"):
        find_model(None, folder)


def test_a_repository_with_one_model_needs_no_file_name(hub, folder):
    parts = ["q4/m-00001-of-00002.gguf", "q4/m-00002-of-00002.gguf"]
    hub.repos["me/split"] = dict.fromkeys([*parts, "mmproj-f16.gguf", "README.md"], b"x")
    model = find_model("me/split", folder)
    assert sorted(f"q4/{path.name}" for path in model.path.parent.iterdir()) == parts
    assert model.name == "m-00001-of-00002.gguf"
    hub.requests.clear()
    assert find_model("me/split", folder) == model
    assert hub.requests == []


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"q4.gguf": b"4", "q8.gguf": b"8"}, "me/repo/q4.gguf\n  me/repo/q8.gguf"),
        ({"README.md": b"x"}, "no GGUF file"),
        (checkpoint(config=CONFIG | {"model_type": "qwen3"}), r"architecture \(qwen3\)"),
        (checkpoint(config=CONFIG | {"rope_scaling": {"factor": 8}}), "architecture"),
        (checkpoint(tokenizer=TOKENIZER | {"pre_tokenizer": None}), "tokenizer"),
        (checkpoint() | {"tokenizer_config.json": b"{}"}, "no chat template"),
        (checkpoint() | {"config.json": b"<html>"}, "not a JSON object"),
    ],
)
def test_an_unusable_repository_is_refused_before_its_weights_come(files, message, hub, folder):
    hub.repos["me/repo"] = files
    with pytest.raises(ConfigError, match=message):
        find_model("me/repo", folder)
    assert not any(path.endswith((".gguf", ".safetensors")) for path in hub.requests)


@pytest.mark.parametrize("name", ["gone.gguf", "models/gone.gguf", "./a/b/gone.gguf", "gpt-4o", ""])
def test_a_name_that_cannot_be_on_the_hub_is_not_sent_there(name, hub, folder):
    with pytest.raises(ConfigError, match="GRADEWELL_EMBEDDED_MODEL"):
        find_model(name, folder)
    assert hub.requests == []


def test_conversion_orders_rows_for_llama_cpp_and_joins_shards(hub, folder):
    import gguf

    files = checkpoint()
    files["1.safetensors"] = files.pop("model.safetensors")
    files["2.safetensors"] = safetensors("model.norm.weight", [32], [1.5] * 32)
    shards = {Q_PROJ: "1.safetensors", "model.norm.weight": "2.safetensors"}
    files["model.safetensors.index.json"] = json.dumps({"weight_map": shards}).encode()
    hub.repos["me/tuned"] = files

    reader = gguf.GGUFReader(find_model("me/tuned", folder).path)
    query, norm = reader.tensors
    assert (query.name, query.tensor_type.name) == ("blk.0.attn_q.weight", "Q8_0")
    rows = gguf.dequantize(query.data, query.tensor_type)[:8, 0]
    assert rows == pytest.approx([0, 2, 1, 3, 4, 6, 5, 7], abs=0.01)
    assert (norm.name, norm.data.tolist()) == ("output_norm.weight", [1.5] * 32)
    assert reader.fields["tokenizer.ggml.merges"].contents() == ["a b"]
    assert reader.fields["tokenizer.ggml.eos_token_id"].contents() == 3


def test_downloaded_weights_are_converted_once_with_no_network(hub, folder, tmp_path, caplog):
    expected = find_model(FALLBACK_MODEL, tmp_path / "elsewhere").path.read_bytes()
    hub.requests.clear()
    caplog.clear()
    caplog.set_level("INFO", "gradewell")
    with ThreadPoolExecutor() as pool:
        [model] = set(pool.map(lambda _: find_model(FALLBACK_MODEL, folder), range(4)))
    assert model.path.read_bytes() == expected
    assert caplog.text.count("Converting") == 1
    assert hub.requests == []


@pytest.mark.parametrize(
    "weights",
    [
        checkpoint()["model.safetensors"][:-1],
        b"<html>Please sign in</html>",
        safetensors(Q_PROJ, [30, 32], [1] * 960),
    ],
    ids=["cut short", "another format", "fails while writing"],
)
def test_a_failed_conversion_leaves_no_file(weights, hub, folder):
    hub.repos["me/bad"] = checkpoint() | {"model.safetensors": weights}
    with pytest.raises(ConfigError, match="damaged"):
        find_model("me/bad", folder)
    assert [path for path in folder.iterdir() if path.suffix != ".lock"] == []


def test_a_missing_converter_is_reported_before_downloading(hub, folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "gguf", None)
    with pytest.raises(ConfigError, match="`local` extra"):
        find_model(FALLBACK_MODEL, folder)
    assert not any("/resolve/" in path for path in hub.requests)
