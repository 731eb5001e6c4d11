import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        content, fault = self.server.files[self.path[1:]], self.server.fault
        if fault == "error page":
            content = b"<html>Quota exceeded</html>"
        half = content[: len(content) // 2]
        self.send_response(404 if fault == "not found" else 200)
        self.send_header("Content-Length", str(len(half if fault == "short file" else content)))
        self.end_headers()
        self.wfile.write(half if fault in ("short file", "dropped connection") else content)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    """Serves its `files` at its `url`, on the loopback address, with its `fault` if any."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.files, server.fault = f"http://127.0.0.1:{server.server_port}/", {}, None
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
