"""A loopback stand-in for LangSmith's ingestion API, which records what the real client sends."""

import contextlib
import json
import threading
import uuid
from email.parser import BytesParser
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from langsmith import run_trees, utils

from langchain_uqconf._tracing import feedback

PROJECT = {"id": str(uuid.uuid4()), "tenant_id": str(uuid.uuid4()), "reference_dataset_id": None}
INGEST = {
    "use_multipart_endpoint": True,
    "size_limit": 100,
    "size_limit_bytes": 20_000_000,
    "scale_up_nthreads_limit": 1,
    "scale_up_qsize_trigger": 1000,
    "scale_down_nempty_trigger": 4,
}


@contextlib.contextmanager
def tracing_to_recorder():
    """Switch tracing on the way users do, by the environment, with a client of its own."""
    try:
        with Recorder() as recorder, pytest.MonkeyPatch.context() as patch:
            patch.setenv("LANGSMITH_TRACING", "true")
            patch.setenv("LANGSMITH_ENDPOINT", recorder.url)
            patch.setenv("LANGSMITH_API_KEY", "loopback")
            patch.setattr(run_trees, "_CLIENT", None)
            utils.get_env_var.cache_clear()
            recorder.client = run_trees.get_cached_client()
            yield recorder
            recorder.open.set()
            recorder.done()
    finally:
        utils.get_env_var.cache_clear()


class Recorder:
    """`runs` maps each id to its merged fields. While `open` is clear, no POST is answered."""

    def __init__(self):
        self.runs, self.feedback, self.bodies, self.status = {}, [], [], 200
        self.open = threading.Event()
        self.open.set()

    def __enter__(self):
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.open.set()
        self._http.shutdown()
        self._http.server_close()

    def done(self):
        """Wait until all has been sent, and return the runs."""
        feedback.flush(30)
        self.client.flush()
        return list(self.runs.values())

    def take(self, kind, body):
        self.bodies.append(body)
        if "multipart" not in kind:
            return self.feedback.append(json.loads(body))
        form = BytesParser().parsebytes(f"Content-Type: {kind}\r\n\r\n".encode() + body)
        for part in form.get_payload():
            action, run_id, *field = part.get_param("name", header="content-disposition").split(".")
            value = json.loads(part.get_payload(decode=True))
            if action == "feedback":
                self.feedback.append(value)
            else:
                fields = {field[0]: value} if field else value
                self.runs.setdefault(run_id, {}).update({k: v for k, v in fields.items() if v})


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def do_GET(self):
        info = {"version": "0.12.0", "batch_ingest_config": INGEST}
        self._send(200, info if self.path.startswith("/info") else [{**PROJECT, "name": "default"}])

    def do_POST(self):
        owner, body = self.server.owner, self.rfile.read(int(self.headers["Content-Length"]))
        owner.open.wait()
        if owner.status == 200:
            owner.take(self.headers["Content-Type"], body)
        self._send(owner.status, {})

    def _send(self, status, body):
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)
