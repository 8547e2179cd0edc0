"""A real proxy on loopback, which can pass a request on and then lose its reply."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2


class Proxy(ThreadingHTTPServer):
    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.target, self.to_lose = target, 0
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def lose_replies(self, count):
        self.to_lose = count

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def relay(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        url, headers = self.server.target + self.path, dict(self.headers)
        reply = httpx2.request(self.command, url, content=body, headers=headers, trust_env=False)
        if self.server.to_lose:
            self.server.to_lose -= 1
            return
        self.send_response_only(reply.status_code)
        self.end_headers()
        self.wfile.write(reply.content)

    do_GET = do_POST = do_PUT = do_DELETE = relay
