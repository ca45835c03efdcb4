"""A loopback stand-in for the Hugging Face Hub, which can misbehave."""

import hashlib
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Hub(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        #: By the path after the revision. Each fault is used once, on a GET.
        self.files, self.faults, self.sent, self.token = {}, {}, [], None
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def answer(self, status, headers=(), length=0):
        self.send_response(status)
        for name, value in {"Content-Length": length, **dict(headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()

    def do_GET(self):
        hub, name = self.server, self.path.partition("/resolve/")[2].partition("/")[2]
        if hub.token and self.headers.get("Authorization") != f"Bearer {hub.token}":
            return self.answer(401, {"X-Error-Code": "GatedRepo"})
        if name not in hub.files:
            return self.answer(404, {"X-Error-Code": "EntryNotFound"})
        data = hub.files[name]
        facts = {"ETag": hashlib.sha256(data).hexdigest(), "X-Repo-Commit": "a" * 40}
        if self.command == "HEAD":
            return self.answer(200, facts, len(data))
        fault = hub.faults[name].pop(0) if hub.faults.get(name) else None
        if isinstance(fault, int):
            return self.answer(fault)
        start = int(self.headers.get("Range", "bytes=0-")[6:].split("-")[0])
        facts |= {"Content-Range": f"bytes {start}-{len(data) - 1}/{len(data)}"} if start else {}
        self.answer(206 if start else 200, facts, len(data) - start)
        hub.sent.append(name)
        self.wfile.write(data[start : len(data) // 2] if fault else data[start:])
        if fault == "stall":
            time.sleep(20)

    do_HEAD = do_GET
