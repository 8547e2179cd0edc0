"""A real llama.cpp server with a model small enough for tests. It proves the protocol only."""

import shutil
import tempfile
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from platformdirs import user_cache_path

from gradewell.judge.embedded import Runtime
from gradewell.judge.embedded.hub import HubError
from gradewell.judge.embedded.models import find_model
from tests.support.needs import missing

TEST_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# Fixed at import, as tests move the home folder about.
CACHE = user_cache_path("gradewell-tests") / "models"


def small_model() -> Path:
    """TEST_MODEL as a GGUF file, converted once and kept between runs."""
    if not find_spec("gguf"):
        missing("the `local` extra, to convert the test model")
    try:
        return find_model(TEST_MODEL, CACHE).path
    except HubError as error:
        return missing(f"{TEST_MODEL} from the Hugging Face hub: {error}")


@contextmanager
def llama_server(context_tokens=2048):
    """Yield the Endpoint of the llama-server on PATH, which serves TEST_MODEL under that name."""
    if not shutil.which("llama-server"):
        missing("llama-server on PATH")
    model = small_model()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, model.name).symlink_to(model)
        runtime = Runtime(TEST_MODEL, Path(folder), context_tokens)
        try:
            yield runtime.start()
        finally:
            runtime.stop()
