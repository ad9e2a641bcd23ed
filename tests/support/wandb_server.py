"""A loopback stand-in for the W&B server, and a reader of W&B's run files."""

import json
import struct
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from wandb.proto.wandb_internal_pb2 import Record

_BLOCK = 32_768


@contextmanager
def sweep_server(definition, points):
    """Hands the agent one point at a time. Yields its address."""
    waiting = list(enumerate(points))

    def answer(query, variables):
        if "agentHeartbeat" in query:
            commands = []
            if waiting and not json.loads(variables.get("runState") or "{}"):
                index, point = waiting.pop(0)
                arguments = {key: {"value": value} for key, value in point.items()}
                commands = [
                    {"type": "run", "run_id": f"trial{index}", "program": "divcap", "args": arguments}
                ]
            return {"agentHeartbeat": {"agent": {"id": "agent"}, "commands": json.dumps(commands)}}
        if "createAgent" in query:
            return {"createAgent": {"agent": {"id": "agent"}}}
        if "sweep(" in query:
            sweep = {"id": "s", "name": "s", "state": "RUNNING", "config": definition, "runs": {"edges": []}}
            return {"project": {"sweep": sweep}}
        return {"viewer": {"id": "u", "entity": "team", "username": "user", "teams": {"edges": []}}}

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            body = json.dumps(
                {"data": answer(request.get("query", ""), request.get("variables") or {})}
            ).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def _records(path):
    content, place, pending = path.read_bytes(), 7, b""
    while place + 7 <= len(content):
        if (room := _BLOCK - place % _BLOCK) < 7:
            place += room
            continue
        _, size, kind = struct.unpack_from("<IHB", content, place)
        pending += content[place + 7 : place + 7 + size]
        place += 7 + size
        if kind in (1, 4):  # A whole record, or the last piece of one.
            yield Record.FromString(pending)
            pending = b""


def _items(items):
    return {item.key or "/".join(item.nested_key): json.loads(item.value_json) for item in items}


def read_run(folder):
    (path,) = folder.glob("wandb/offline-run-*/run-*.wandb")
    run = {"config": {}, "history": [], "summary": {}, "axes": {}}
    for record in _records(path):
        run["config"] |= _items(record.run.config.update) | _items(record.config.update)
        run["summary"] |= _items(record.summary.update)
        if record.HasField("history"):
            run["history"].append(_items(record.history.item))
        if record.HasField("metric"):
            run["axes"][record.metric.glob_name] = record.metric.step_metric
    return run
