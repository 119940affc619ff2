"""Lets in only those who have a token, and tells browsers to load nothing from elsewhere.

Each token signs a cookie of its own, so that nothing a reader holds helps to forge a writer's.
"""

import hmac
import re
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any
from urllib.parse import urlencode

from itsdangerous import BadData, URLSafeTimedSerializer
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from orchestrator.model.settings import DASHBOARD_WRITE_TOKEN
from workers.errors import InputError

SIGN_IN = "/sign-in"
READER_SECONDS, WRITER_SECONDS = 30 * 86400, 7 * 86400
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self'; "
    "style-src 'self' 'unsafe-inline'; img-src data:; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "private, no-cache",
}


class LockedError(InputError):
    """The visitor may not even read."""


class ForbiddenError(InputError):
    """The visitor may only read, or the request is not the visitor's own."""


@dataclass(frozen=True)
class Tokens:
    read: str
    write: str = ""
    """With none, nobody can write."""


@dataclass(frozen=True)
class Visitor:
    may_write: bool = False
    name: str = ""
    nonce: str = ""
    """What each form of a signed-in writer carries, and another site cannot know."""


class _Credential:
    """A token, and the cookie that a browser keeps in its place."""

    def __init__(self, token: str, seconds: int) -> None:
        self._token = token.encode() or secrets.token_bytes()
        self._seconds = seconds
        self._signer = URLSafeTimedSerializer(self._token)
        # Cookies ignore ports, so two dashboards on one host need different names.
        self.name = f"sweepyard-{hmac.new(self._token, b'name', 'sha256').hexdigest()[:8]}"

    def is_token(self, text: str) -> bool:
        return hmac.compare_digest(text.strip().encode(), self._token)

    def held_by(self, request: Request) -> Any:
        try:
            return self._signer.loads(request.cookies.get(self.name, ""), self._seconds)
        except BadData:
            return None

    def cookie(self, request: Request, contents: object) -> str:
        """Write a Set-Cookie header. With no contents, it removes the cookie."""
        prefix = request.headers.get("X-Forwarded-Prefix", "")
        path = prefix if re.fullmatch(r"/[\w./~%-]*", prefix, re.ASCII) else "/"
        scheme = request.headers.get("X-Forwarded-Proto", request.scope["scheme"])
        value, seconds = (self._signer.dumps(contents), self._seconds) if contents else ("", 0)
        terms = f"Max-Age={seconds}; Path={path}; HttpOnly; SameSite=Lax"
        return f"{self.name}={value}; {terms}{'; Secure' if scheme == 'https' else ''}"


class Access:
    def __init__(self, tokens: Tokens) -> None:
        self.allows_writing = bool(tokens.write)
        self._reader = _Credential(tokens.read, READER_SECONDS)
        self._writer = _Credential(tokens.write, WRITER_SECONDS)

    def visitor(self, request: Request) -> Visitor:
        scheme, _, bearer = request.headers.get("Authorization", "").partition(" ")
        bearer = bearer if scheme.lower() == "bearer" else ""
        linked = request.query_params.get("token", "")
        if self._writer.is_token(bearer):
            return Visitor(may_write=True)
        if signed_in := self._writer.held_by(request):
            return Visitor(True, *signed_in)
        if any(map(self._reader.is_token, (bearer, linked))) or self._reader.held_by(request):
            return Visitor()
        problem = "this needs a token"
        if bearer or linked:
            problem = "that token is wrong"
        elif self._reader.name in request.cookies:
            problem = "your sign-in has expired"
        raise LockedError(problem, "open the link that `sweepyard dashboard` printed, or sign in")

    def cookies_for_link(self, request: Request) -> list[str]:
        is_linked = self._reader.is_token(request.query_params.get("token", ""))
        return [self._reader.cookie(request, True)] if is_linked else []

    def sign_in(self, request: Request, token: str, name: str) -> list[str]:
        """Return the cookies that this token earns."""
        if self._reader.is_token(token):
            return [self._reader.cookie(request, True)]
        if not self._writer.is_token(token):
            raise LockedError("that token is wrong", "ask whoever runs this dashboard")
        if not name:
            raise LockedError("what you decide is kept with your name", "give one")
        writer = self._writer.cookie(request, [name, secrets.token_urlsafe()])
        return [self._reader.cookie(request, True), writer]

    def sign_out(self, request: Request) -> list[str]:
        return [self._writer.cookie(request, None)]

    def check_writer(self, request: Request, nonce: str) -> None:
        visitor: Visitor = request.user
        if not self.allows_writing:
            remedy = f"start it with {DASHBOARD_WRITE_TOKEN} set"
            raise ForbiddenError("this dashboard only reads", remedy)
        if not visitor.may_write:
            problem = "you can only read, or your sign-in has expired"
            raise ForbiddenError(problem, "sign in with the token for writing")
        if visitor.nonce and not hmac.compare_digest(nonce.encode(), visitor.nonce.encode()):
            problem = "that form is not from your present sign-in"
            raise ForbiddenError(problem, "load its page again")


class Guard:
    def __init__(
        self, app: ASGIApp, access: Access, refuse: Callable[[Request, Exception], Response]
    ) -> None:
        self._app, self._access, self._refuse = app, access, refuse

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
                for cookie in self._access.cookies_for_link(request):
                    headers.append("Set-Cookie", cookie)
            await send(message)

        filters = [pair for pair in request.query_params.multi_items() if pair[0] != "token"]
        scope = {**scope, "query_string": urlencode(filters).encode(), "user": Visitor()}
        answer = self._app
        try:
            is_foreign = request.headers.get("Sec-Fetch-Site", "same-origin") != "same-origin"
            if request.method == "POST" and is_foreign:
                raise ForbiddenError("another site sent that request", "nothing was changed")
            if (request.method, scope["path"]) != ("POST", SIGN_IN):
                scope["user"] = self._access.visitor(request)
            if "\0" in scope["path"]:
                raise HTTPException(HTTPStatus.NOT_FOUND)
        except (LockedError, ForbiddenError, HTTPException) as error:
            answer = self._refuse(Request(scope), error)
        await answer(scope, receive, send_with_headers)
