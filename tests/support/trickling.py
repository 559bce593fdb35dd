"""The fake service, with replies that never end."""

import threading
from contextlib import suppress

from fakes import Service, _Handler

BODY = b"HTTP/1.0 200 OK\r\ncontent-type: application/json\r\n\r\n"
HEADERS = b"HTTP/1.0 200 OK\r\nx-padding: "
SILENCE = b""


class _Trickle(Exception):
    pass


class TricklingService(Service):
    """Its script may give BODY or HEADERS, which are then followed by a space every 20 ms, or SILENCE."""

    def __init__(self):
        super().__init__()
        self._server.RequestHandlerClass = _TricklingHandler
        self.closing, self.dropped = threading.Event(), threading.Event()

    def respond(self, request):
        with self._lock:
            self.requests.append(request)
        if isinstance(response := self.script(request), bytes):
            raise _Trickle(response)
        return response or self.behave(request)

    def __exit__(self, *_):
        self.closing.set()
        super().__exit__()


class _TricklingHandler(_Handler):
    def do_POST(self):
        try:
            super().do_POST()
        except _Trickle as trickle:
            start, service = trickle.args[0], self.server.service
            with suppress(OSError):
                self.wfile.write(start)
                while not service.closing.wait(0.02):
                    self.wfile.write(b" " if start else b"")
            service.dropped.set()

    do_GET = do_POST
