"""Lets in only those who have the token, and tells browsers to load nothing from elsewhere."""

import hmac
from collections.abc import Callable
from urllib.parse import urlencode

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

COOKIE_SECONDS = 30 * 86400
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self'; "
    "style-src 'self' 'unsafe-inline'; img-src data:; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "private, no-cache",
}


class Guard:
    def __init__(
        self, app: ASGIApp, token: str, refuse: Callable[[Request, bool], Response]
    ) -> None:
        self._app, self._refuse = app, refuse
        self._token = token.encode()
        self._pass = hmac.new(self._token, b"cookie", "sha256").hexdigest()
        # Cookies ignore ports, so two dashboards on one host need different names.
        self._cookie = f"sweepyard-{hmac.new(self._token, b'name', 'sha256').hexdigest()[:8]}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        scheme, _, bearer = request.headers.get("Authorization", "").partition(" ")
        is_linked = self._is_token(request.query_params.get("token", ""))
        cookie = request.cookies.get(self._cookie, "")
        is_admitted = (
            is_linked
            or (scheme.lower() == "bearer" and self._is_token(bearer))
            or hmac.compare_digest(cookie.encode(), self._pass.encode())
        )

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
                if is_linked:
                    terms = f"Max-Age={COOKIE_SECONDS}; Path=/; HttpOnly; SameSite=Lax"
                    secure = "; Secure" * (scope["scheme"] == "https")
                    headers.append("Set-Cookie", f"{self._cookie}={self._pass}; {terms}{secure}")
            await send(message)

        filters = [pair for pair in request.query_params.multi_items() if pair[0] != "token"]
        scope = {**scope, "query_string": urlencode(filters).encode()}
        was_tried = bool(bearer or request.query_params.get("token"))
        answer = self._app if is_admitted else self._refuse(Request(scope), was_tried)
        await answer(scope, receive, send_with_headers)

    def _is_token(self, text: str) -> bool:
        return hmac.compare_digest(text.strip().encode(), self._token)
