"""A long digest, through a real mail server and a webhook with a size limit."""

import email
import email.policy
import http.server
import json
import socket
import threading

import apprise.plugins.custom_json
from aiosmtpd.controller import Controller

from orchestrator.nightly.digest import Digest, send

LINES = [f"event {n}, changed: test=<b>é{n}</b> *x* & y" for n in range(400)]
DIGEST = Digest("heat: 400 changed", "\n".join(LINES))


def test_it_reaches_a_mail_server_whole_and_as_text():
    class Mailbox:
        async def handle_DATA(self, server, session, envelope):  # noqa: N802
            received.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
            return "250 OK"

    received = []
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    server = Controller(Mailbox(), hostname="127.0.0.1", port=port)
    server.start()
    try:
        assert send(DIGEST, f"mailto://127.0.0.1:{port}?from=a@example.org&to=b@example.org")
    finally:
        server.stop()
    (message,) = received
    assert message["subject"] == DIGEST.title
    assert message.get_content_type() == "text/plain"
    assert message.get_content().splitlines() == LINES


def test_it_is_split_at_a_services_limit_and_mentions_nobody(monkeypatch):
    class Hook(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    received = []
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(apprise.plugins.custom_json.NotifyJSON, "body_maxlen", 2000)
    with http.server.HTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"json://127.0.0.1:{server.server_port}"
        assert send(DIGEST, url)
        assert send(Digest("t", "@everyone [a](b)"), f"{url}?format=markdown")
        server.shutdown()
    *parts, marked_up = (each["message"] for each in received)
    assert max(map(len, parts)) <= 2000
    assert [line for part in parts for line in part.splitlines()] == LINES
    assert marked_up == "@\u200beveryone \\[a\\]\\(b\\)"
