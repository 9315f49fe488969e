import gzip
import json
import math
import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import nest_asyncio
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.trace import TracerProvider

from langchain_adapter.chains import rag
from langchain_uqconf import with_confidence
from langchain_uqconf.testing import ScriptedChatModel
from support.providers import ProviderServer
from uqconf import flush


class LangfuseServer(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        body = gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body
        if self.path.endswith("/traces"):
            for resource in ExportTraceServiceRequest.FromString(body).resource_spans:
                spans = (span for scope in resource.scope_spans for span in scope.spans)
                self.server.traces.update(span.trace_id.hex() for span in spans)
        else:
            self.server.scores += json.loads(body)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"{}")

    def log_message(self, *args):
        pass


def setup(monkeypatch):
    # These stay set after the test, since RAGAS reports from a thread and at exit.
    os.environ.update(LITELLM_LOCAL_MODEL_COST_MAP="True", RAGAS_DO_NOT_TRACK="true")
    monkeypatch.setenv("LITELLM_MODE", "PRODUCTION")  # It would read any .env file above it.
    monkeypatch.setenv("XDG_DATA_HOME", str(Path.cwd()))  # RAGAS keeps a user id there.
    # Some releases of RAGAS patch asyncio when they are imported, for every later test too.
    monkeypatch.setattr(nest_asyncio, "apply", lambda: None)
    from langfuse import Langfuse

    with HTTPServer(("127.0.0.1", 0), LangfuseServer) as hub, ProviderServer("Rollo") as provider:
        hub.scores, hub.traces = [], set()
        threading.Thread(target=hub.serve_forever, args=(0.02,), daemon=True).start()
        monkeypatch.setenv("OPENAI_BASE_URL", provider.openai_url)
        monkeypatch.setenv("OPENAI_API_KEY", "key")
        # The page gets this client, which leaves the process's own tracer provider unset.
        keys = {"public_key": "public", "secret_key": "secret"}
        url = f"http://127.0.0.1:{hub.server_port}"
        client = Langfuse(**keys, base_url=url, tracer_provider=TracerProvider())
        try:
            yield {"rag_chain": rag(ScriptedChatModel("Ragnar", "Bjorn"))}
            page = sys.modules["snippets"]
            later = {"background": True, "enforce": False, "on_confidence": page.send_scores}
            page.guarded = with_confidence(page.rag_chain, threshold=0.6, **later)
            page.answer("Who led the raiders?")
            assert flush(30)
        finally:
            client.shutdown()
            hub.shutdown()

    scores = {score["name"]: score["value"] for score in hub.scores}
    assert scores["abstained"] == 1 and scores["confidence"] < 0.6 and len(hub.scores) == 4
    assert {score["traceId"] for score in hub.scores} == hub.traces
    assert "Ragnar" not in str(hub.scores)

    right, wrong, greeting = page.result["confidence"]
    assert right > 0.8 and wrong < 0.2 and math.isnan(greeting)

    confidence = page.confidence
    assert (confidence.answer, confidence.abstained, confidence.calls) == ("Rollo", False, 3)
    assert confidence.tokens > 0 and (page.checked.status, page.checked.abstained) == (
        "scored",
        True,
    )
    assert [request.temperature for request in provider.requests] == [0] + [1] * 6
