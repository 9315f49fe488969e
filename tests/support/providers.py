"""A loopback server that the real clients of each provider can talk to.

    def script(request):                      # a Seen; return a string or an Answer
        if request.number % 3 == 0:
            return Answer(fault=429)          # any HTTP status, "hang" or "cut"
        return Answer("Paris" if request.temperature else "Lyon", delay=0.01)

    with ProviderServer(script) as server:
        ChatOpenAI(model="m", base_url=server.openai_url, api_key="key")
        ChatAnthropic(model="m", base_url=server.url, api_key="key")
        ChatOllama(model="m", base_url=server.url)
        ChatGoogleGenerativeAI(model="m", base_url=server.url, api_key="key")
        server.requests, server.peak, server.in_flight, server.dropped

A token is a word. With OpenAI's `n`, the script is called once for each `request.choice`, and
the first answer's delay and fault hold for the whole request.
"""

import contextlib
import json
import select
import socket
import threading
import time
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support import wire_formats


@dataclass(frozen=True)
class Seen:
    """One request. `api` names its wire format: see `wire_formats.api_of`."""

    number: int
    api: str
    path: str
    headers: dict
    body: dict
    choice: int = 0

    @property
    def prompt(self):
        """All the text of the system prompt and the messages."""
        keys = ("system", "systemInstruction", "instructions")
        keys += ("prompt", "messages", "contents", "input")
        return "\n".join(_texts([self.body.get(key) for key in keys]))

    @property
    def settings(self):
        """The part of the body that holds the temperature."""
        keys = ("options", "generationConfig", "inferenceConfig")
        return next(filter(None, map(self.body.get, keys)), self.body)

    @property
    def temperature(self):
        return self.settings.get("temperature")

    @property
    def model(self):
        return self.body.get("model") or self.path.rpartition("/")[2].partition(":")[0]

    @property
    def stream(self):
        streamed = ":stream" in self.path or self.path.endswith("-stream")
        return self.body.get("stream", self.api == "ollama") or streamed


@dataclass(frozen=True)
class Answer:
    """What to reply. `tool_calls` holds (name, arguments) pairs.

    `fault` is an HTTP status, sent with `error` merged into its body; "hang"; or "cut", which
    closes the connection partway through the reply. `logprob` is that of every token, and
    `alternatives` those of the likeliest first tokens; None sends no log-probabilities.
    """

    text: str = ""
    tool_calls: tuple = ()
    delay: float = 0.0
    chunk_delay: float = 0.0
    fault: int | str | None = None
    error: dict = field(default_factory=dict)
    logprob: float | None = -0.1
    alternatives: dict = field(default_factory=dict)
    finish_reason: str | None = None
    refusal: str | None = None
    thinking_tokens: int | None = None


class ProviderServer:
    """Serves `script`, a function of the request or one fixed reply. It can be changed later.

    `peak` is the most requests in flight at once, and `dropped` counts those whose client hung
    up first. `keep=False` leaves `requests` empty, for tests of memory; `count` still counts.
    """

    def __init__(self, script="Paris", *, honours_n=True, keep=True):
        self.script, self.honours_n, self.keep = script, honours_n, keep
        self.requests, self.count, self.peak, self.dropped = [], 0, 0, 0
        self._open, self._connections = set(), set()
        self._lock = threading.Lock()
        self._script_errors = []

    def __enter__(self):
        self._http = _Server(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        self.openai_url = f"{self.url}/v1"
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._http.shutdown()
        self._http.server_close()
        for connection in list(self._connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        if self._script_errors:
            raise self._script_errors[0]

    @property
    def in_flight(self):
        return len(self._open)

    def wait_until(self, condition, seconds=30):
        """Block until `condition()` holds, such as `lambda: server.in_flight == 0`."""
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, "The server never reached the expected state."
            time.sleep(0.005)

    def _begin(self, connection, path, headers, body):
        with self._lock:
            seen = Seen(self.count, wire_formats.api_of(path), path, headers, body)
            self.count += 1
            if self.keep:
                self.requests.append(seen)
            self._open.add(connection)
            if len(self._open) > self.peak:
                # A client may have hung up before the thread that serves it has noticed.
                self.peak = max(self.peak, sum(not _hung_up(c, 0) for c in self._open))
        return seen

    def _end(self, connection, dropped=False):
        with self._lock:
            self.dropped += dropped and connection in self._open
            self._open.discard(connection)

    def _answers(self, seen):
        answers = []
        for choice in range((seen.body.get("n") or 1) if self.honours_n else 1):
            try:
                script = self.script
                given = script(replace(seen, choice=choice)) if callable(script) else script
            except Exception as error:
                self._script_errors.append(error)
                given = Answer(fault=500)
            answers.append(Answer(given) if isinstance(given, str) else given)
        return answers


class _Server(ThreadingHTTPServer):
    request_queue_size = 2048


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *args):
        pass

    def handle(self):
        owner = self.server.owner
        owner._connections.add(self.connection)
        try:
            with contextlib.suppress(OSError):
                super().handle()
        finally:
            owner._end(self.connection, dropped=True)
            owner._connections.discard(self.connection)

    def do_POST(self):
        owner, size = self.server.owner, int(self.headers.get("Content-Length", 0))
        raw = self.rfile.read(size)
        if len(raw) < size:
            raise ConnectionError
        if self.path == "/api/show":
            return self._send(200, wire_formats.OLLAMA_SHOW)
        if wire_formats.api_of(self.path) is None:
            return self._send(404, {"error": {"message": f"No such path: {self.path}"}})
        headers = {name.lower(): value for name, value in self.headers.items()}
        seen = owner._begin(self.connection, self.path, headers, json.loads(raw))
        answers = owner._answers(seen)
        first = answers[0]
        self._pause(None if first.fault == "hang" else first.delay)
        if isinstance(first.fault, int):
            self._send(first.fault, wire_formats.error(seen, first))
        elif seen.stream:
            self._stream(*wire_formats.stream(seen, answers), first)
        else:
            self._send(200, wire_formats.whole(seen, answers), first.fault == "cut")

    def _pause(self, seconds):
        if seconds != 0 and _hung_up(self.connection, seconds):
            raise ConnectionError

    def _send(self, status, body, cut=False):
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.send_header("retry-after-ms", "1")
        for name, value in wire_formats.headers(self.path, body).items():
            self.send_header(name, value)
        self.end_headers()
        self._last(data[: len(data) // 2] if cut else data, cut)

    def _stream(self, kind, events, answer):
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        encoded = (event if isinstance(event, bytes) else event.encode() for event in events)
        chunks = [b"%x\r\n%s\r\n" % (len(data), data) for data in encoded]
        cut = answer.fault == "cut"
        for chunk in chunks[: len(chunks) // 2 if cut else -1]:
            self.wfile.write(chunk)
            self._pause(answer.chunk_delay)
        self._last(b"" if cut else chunks[-1] + b"0\r\n\r\n", cut)

    def _last(self, data, cut):
        # Counted out before the client can see the end, or its next request could inflate `peak`.
        self.server.owner._end(self.connection)
        self.wfile.write(data)
        self.close_connection |= cut


def _hung_up(connection, seconds):
    """Wait for the client to close. It sends nothing else while a request is open."""
    watch = select.poll()
    watch.register(connection, select.POLLIN)
    return bool(watch.poll(None if seconds is None else seconds * 1000))


def _texts(node):
    if isinstance(node, str):
        yield node
    elif isinstance(node, list):
        for item in node:
            yield from _texts(item)
    elif isinstance(node, dict):
        yield from _texts([node.get(key) for key in ("content", "parts", "text")])
        if "functionResponse" in node:
            yield json.dumps(node["functionResponse"].get("response"))
