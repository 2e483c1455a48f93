"""A web server on loopback that records what reaches it."""

import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit


@dataclass
class Received:
    method: str
    path: str
    query: dict
    headers: object
    json: object


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        url = urlsplit(self.path)
        sent = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "null")
        path = unquote(url.path)
        self.server.received.append(
            Received(self.command, path, dict(parse_qsl(url.query)), self.headers, sent)
        )
        status, headers, body = self.server.pages.get(path, (404, {}, b"missing"))
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, *_):
        pass


class Listener(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.port = self.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.pages, self.received, self.connections = {}, [], 0
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def verify_request(self, *_):
        self.connections += 1
        return True

    def handle_error(self, *_):
        pass  # clients here hang up on purpose

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def page(self, path, body="", content_type="text/html; charset=utf-8", status=200, **headers):
        data = (
            body
            if isinstance(body, bytes)
            else (body if isinstance(body, str) else json.dumps(body)).encode()
        )
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        self.pages[path] = status, {"Content-Type": content_type, **named}, data
        return self.url + path

    def redirect(self, path, target):
        return self.page(path, status=302, Location=target)
