"""A script that serves a model with xllamacpp, taking the llama-server options that we use."""

import argparse
import threading
from pathlib import Path


def main() -> None:
    import xllamacpp

    parser = argparse.ArgumentParser()
    for option in ("--model", "--alias", "--host", "--api-key-file"):
        parser.add_argument(option, required=True)
    for option in ("--port", "--ctx-size", "--parallel", "--threads", "--cache-ram"):
        parser.add_argument(option, required=True, type=int)
    for option in ("--jinja", "--no-webui", "--no-slots"):
        parser.add_argument(option, action="store_true")
    options = parser.parse_args()

    params = xllamacpp.CommonParams()
    params.model.path = options.model
    params.model_alias = {options.alias}
    params.hostnames = [options.host]
    params.port = options.port
    params.api_keys = [Path(options.api_key_file).read_text().strip()]
    params.n_ctx = options.ctx_size
    params.n_parallel = options.parallel
    params.cpuparams.n_threads = options.threads
    params.cpuparams_batch.n_threads = options.threads
    params.cache_ram_mib = options.cache_ram
    params.use_jinja = options.jinja
    params.ui = not options.no_webui
    params.endpoint_slots = not options.no_slots
    params.prefill_assistant = True

    # The server stops once nothing refers to it.
    _server = xllamacpp.Server(params)
    threading.Event().wait()


if __name__ == "__main__":
    main()
