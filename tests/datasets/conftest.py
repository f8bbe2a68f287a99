"""A loopback server that misbehaves on request, and a catalog of one small recipe that points at it."""

import hashlib
import random
import threading
from collections import defaultdict, deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from hyperbench.datasets import catalog, fetch


class Handler(BaseHTTPRequestHandler):
    """Serves `server.files`; each request for a path first uses up one of `server.faults[path]`."""

    def do_GET(self):
        server, path = self.server, self.path.lstrip("/")
        server.requests.append((path, self.headers.get("Range")))
        fault = server.faults[path].popleft() if server.faults[path] else None
        if isinstance(fault, tuple):
            return self.answer(*fault)
        if fault == "hang up":
            return None
        if path not in server.files:
            return self.answer(404, {})
        body = server.files[path]
        tag = f'"{hashlib.sha256(body).hexdigest()}"'
        status, headers = 200, {"ETag": tag} if server.tags else {}
        if self.headers.get("Range") and server.ranges and self.headers.get("If-Range", tag) == tag:
            start = int(self.headers["Range"][6:-1])
            if start >= len(body):
                return self.answer(416, {})
            headers["Content-Range"] = f"bytes {start}-{len(body) - 1}/{len(body)}"
            status, body = 206, body[start:]
        if server.lengths:
            headers["Content-Length"] = len(body)
        self.answer(status, headers, body[: len(body) // 2] if fault in ("cut", "stall") else body)
        if fault == "stall":
            server.go_on.wait(60)
            self.wfile.write(body[len(body) // 2 :])

    def answer(self, status, headers, body=b""):
        self.send_response(status)
        for key, value in headers.items():
            self.send_header(key, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


@pytest.fixture(autouse=True)
def isolated(empty_home, monkeypatch):
    monkeypatch.setenv("HYPERBENCH_MIRROR", "")
    monkeypatch.setenv("HYPERBENCH_OFFLINE", "1")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(fetch, "BACKOFF", 0.001)


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.files, server.faults, server.requests = {}, defaultdict(deque), []
        server.ranges = server.tags = server.lengths = True
        server.go_on = threading.Event()
        server.handle_error = lambda *args: None  # Clients hang up on purpose.
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        yield server
        server.go_on.set()
        server.shutdown()


@pytest.fixture
def raw(tmp_path):
    """In Cornell's layout: 60 hyperedges of 12 nodes, just enough for disambiguation."""
    draw = random.Random(0)
    path = tmp_path / "raw" / "hyperedges-small.txt"
    path.parent.mkdir()
    path.write_text("".join(",".join(map(str, draw.sample(range(1, 201), 12))) + "\n" for _ in range(60)))
    return path


@pytest.fixture
def recipe(tmp_path, monkeypatch, server, raw):
    """The catalog now has only `small`, whose upstream is the server. Call this to change its entry."""
    monkeypatch.setattr(catalog, "FOLDER", tmp_path / "recipes")
    monkeypatch.delenv("HYPERBENCH_OFFLINE")
    catalog.FOLDER.mkdir()
    server.files[raw.name] = content = raw.read_bytes()
    file = {"name": raw.name, "url": f"{server.url}/{raw.name}", "size": len(content)}
    file["sha256"] = hashlib.sha256(content).hexdigest()

    def write(**changes):
        fields = {
            "name": "small",
            "version": 1,
            "summary": "Test data",
            "builder": "cornell",
            "files": [file],
        }
        listing = catalog.Listing(**fields | changes)
        catalog.recipe_path(listing.name, listing.version).write_text(listing.model_dump_json())

    write()
    return write


@pytest.fixture
def leftovers(empty_home):
    """The files in the cache that are not part of a finished archive."""
    return lambda: [path.name for path in (empty_home / "work").rglob("*") if path.is_file()]
