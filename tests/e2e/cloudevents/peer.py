"""A receiver and a sender made of the official CloudEvents SDK. Both print JSON lines."""

import itertools
import json
import sys
import threading
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import urlsplit

from cloudevents.core.bindings import http
from cloudevents.core.v1.event import CloudEvent

ENCODERS = {"binary": http.to_binary_event, "structured": http.to_structured_event}


def emit(line: dict[str, object]) -> None:
    print(json.dumps(line, default=str), flush=True)


def receive(port: int, refusals: int) -> None:
    """Prints each event, and answers 503 to the first `refusals`. It ends when stdin closes."""
    statuses = itertools.repeat(503, refusals)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["content-length"]))
            event = http.from_http_event(http.HTTPMessage(dict(self.headers), body))
            mode = "binary" if "ce-id" in self.headers else "structured"
            status = next(statuses, 204)
            emit({**event.get_attributes(), "data": event.get_data(), "mode": mode, "answer": status})
            self.send_response(status)
            self.end_headers()

    class Server(HTTPServer):
        # The plugin opens more connections at once than the default backlog holds.
        request_queue_size = 128

    server = Server(("127.0.0.1", port), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print("listening", file=sys.stderr, flush=True)
    sys.stdin.read()


def send(url: str, token: str, mode: str, attributes: str, data: str) -> None:
    """Posts one event, and prints the answer."""
    message = ENCODERS[mode](CloudEvent(json.loads(attributes), json.loads(data)))
    address = urlsplit(url)
    connection = HTTPConnection(address.netloc, timeout=60)
    connection.request("POST", address.path, message.body, {**message.headers, "authorization": f"Bearer {token}"})
    response = connection.getresponse()
    emit({"status": response.status, "body": response.read().decode()})


def main() -> None:
    match sys.argv[1:]:
        case ["receive", port, refusals]:
            receive(int(port), int(refusals))
        case ["send", url, token, mode, attributes, data]:
            send(url, token, mode, attributes, data)
        case _:
            sys.exit("usage: peer.py receive PORT REFUSALS | send URL TOKEN MODE ATTRIBUTES DATA")


if __name__ == "__main__":
    main()
