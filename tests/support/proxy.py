"""A reverse proxy that ends TLS and strips a sub-path, as a site's web server would."""

import contextlib
import http.client
import http.server
import ssl
import subprocess
import threading
from urllib.parse import urlsplit

PREFIX = "/tools/sweepyard"


@contextlib.contextmanager
def proxying(link, folder):
    """The same link, by way of the proxy."""
    behind = urlsplit(link)

    class Forwarder(http.server.BaseHTTPRequestHandler):
        def forward(self):
            if not self.path.startswith(f"{PREFIX}/"):
                return self.send_error(404)
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            headers = {**self.headers, "X-Forwarded-Proto": "https", "X-Forwarded-Prefix": PREFIX}
            with contextlib.closing(http.client.HTTPConnection(behind.netloc)) as connection:
                connection.request(self.command, self.path.removeprefix(PREFIX), body, headers)
                answer = connection.getresponse()
                self.send_response_only(answer.status)
                for name, value in answer.getheaders():
                    self.send_header(name, value)
                self.end_headers()
                return self.wfile.write(answer.read())

        do_GET = do_POST = forward  # noqa: N815 (the library's names)

    key = folder / "proxy.pem"
    making = "openssl req -x509 -nodes -newkey rsa:2048 -subj /CN=127.0.0.1 -keyout - -out -"
    key.write_bytes(subprocess.run(making.split(), check=True, capture_output=True).stdout)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(key)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Forwarder) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"https://127.0.0.1:{server.server_port}{PREFIX}/?{behind.query}"
        finally:
            server.shutdown()
