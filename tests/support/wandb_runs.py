"""A new W&B user, and a loopback stand-in for the part of the server that receives runs."""

import gzip
import json
import os
import select
import socket
import threading
from collections import defaultdict
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
import wandb

KEY = "0" * 40
_PROJECT = {"id": "p", "name": "divcap", "entity": {"id": "e", "name": "team"}}


@contextmanager
def new_user(home, **environment):
    """None of the developer's settings. A request for another machine goes to a proxy here, and fails
    the test. Yields the proxy's address, which is a server that must not be asked either."""
    with pytest.MonkeyPatch.context() as patch, socket.create_server(("127.0.0.1", 0)) as proxy:
        address = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        for name in [name for name in os.environ if name.startswith("WANDB_") or name == "NETRC"]:
            patch.delenv(name)
        proxies = {"http_proxy": address, "https_proxy": address, "no_proxy": "127.0.0.1"}
        folders = {name: str(home) for name in ("HOME", "WANDB_CACHE_DIR", "WANDB_DATA_DIR")}
        proxies |= {name.upper(): value for name, value in proxies.items()}
        for name, value in (proxies | folders | environment).items():
            patch.setenv(name, value)
        patch.chdir(home)
        wandb.teardown()  # It keeps the settings that it first read.
        try:
            yield address
        finally:
            wandb.teardown()
        assert not select.select([proxy], [], [], 0)[0], "something tried to leave the machine"


@contextmanager
def run_server():
    """Yields its address, and the runs by id. As on the real one, a history's lines go to their offset,
    and a run that a test marks as `deleted` is not found, and cannot be made again."""
    runs = defaultdict(lambda: SimpleNamespace(history=[], events=[], deleted=False))

    def bucket(name):
        lines = [json.dumps(row) for row in runs[name].history]
        counts = {"historyLineCount": len(lines), "logLineCount": 0, "eventsLineCount": 0}
        texts = {"historyTail": json.dumps(lines[-1:]), "eventsTail": "[]", "wandbConfig": '{"t": {}}'}
        return {"id": name, "name": name, "config": "{}", "summaryMetrics": "{}", **counts, **texts}

    def answer(query, variables):
        name = variables.get("name") or variables.get("id")
        if "RunResumeStatus" in query:
            exists = name in runs and not runs[name].deleted
            return {"model": _PROJECT | {"bucket": bucket(name) if exists else None}}
        if "upsertBucket" in query:
            if runs[name].deleted:
                return None
            return {"upsertBucket": {"bucket": bucket(name) | {"project": _PROJECT}}}
        if "createRunFiles" in query:
            return {"createRunFiles": {"runID": "", "uploadHeaders": [], "files": []}}
        return {"viewer": {"id": "u", "entity": "team", "username": "user", "teams": {"edges": []}}}

    def receive(run, request):
        if chunk := (request.get("files") or {}).get("wandb-history.jsonl"):
            run.history[chunk["offset"] :] = map(json.loads, chunk["content"])
        run.events += [(key, request[key]) for key in ("preempting", "exitcode") if key in request]

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            content = self.rfile.read(int(self.headers["Content-Length"]))
            request = json.loads(gzip.decompress(content) if self.headers["Content-Encoding"] else content)
            status = 200
            if self.path.endswith("/file_stream"):
                reply = receive(runs[self.path.split("/")[-2]], request) or {}
            else:
                reply = {"data": answer(request["query"], request.get("variables") or {})}
                if reply["data"] is None:
                    status, reply = 409, {"errors": [{"message": "was previously created and deleted"}]}
            body = json.dumps(reply).encode()
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", runs
        finally:
            server.shutdown()
