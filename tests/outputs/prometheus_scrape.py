#!/usr/bin/env python3
"""Has Prometheus scrape the `prometheus` example on loopback, and checks what it stored."""

import argparse
import json
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from urllib.error import URLError
from urllib.request import ProxyHandler, build_opener

QUERY = "gpu_timed_calls_total%5B1m%5D"


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def stored_calls(address: str) -> list[int]:
    try:
        with build_opener(ProxyHandler({})).open(f"http://{address}/api/v1/query?query={QUERY}") as answer:
            series = json.load(answer)["data"]["result"]
    except URLError:
        return []
    waits = (each for each in series if each["metric"]["function"].endswith("wait_for_request"))
    return [int(value) for each in waits for _, value in each["values"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("example", help="the built example")
    example = parser.parse_args().example
    port, address = free_port(), f"127.0.0.1:{free_port()}"
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        job = {"job_name": "example", "scrape_interval": "1s", "static_configs": [{"targets": [f"127.0.0.1:{port}"]}]}
        Path(folder, "config.yml").write_text(json.dumps({"scrape_configs": [job]}))
        flags = [f"--config.file={folder}/config.yml", f"--storage.tsdb.path={folder}/data", f"--web.listen-address={address}"]
        for command in ([example, str(port)], ["prometheus", "--log.level=error", *flags]):
            stack.callback(stack.enter_context(subprocess.Popen(command)).terminate)
        deadline = time.monotonic() + 60
        while len(set(calls := stored_calls(address))) < 4:
            assert time.monotonic() < deadline, f"Prometheus stored only {calls}"
            time.sleep(0.5)
        assert calls == sorted(calls), f"a counter fell: {calls}"
        print(f"Prometheus stored gpu_timed_calls_total as {calls}")


if __name__ == "__main__":
    main()
