"""Answers requests: with a page or its JSON, by acting on a form, or with what went wrong."""

import contextlib
import dataclasses
import functools
import threading
from collections.abc import Callable, Iterator, Sequence
from http import HTTPStatus
from typing import TypeVar
from urllib.parse import parse_qsl, unquote

from starlette import routing
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.types import ASGIApp

from orchestrator.dashboard import actions, assets, downloads
from orchestrator.dashboard.access import (
    SIGN_IN,
    Access,
    ForbiddenError,
    Guard,
    LockedError,
    Tokens,
)
from orchestrator.dashboard.actions import Form, SignIn, Start, Starter, Triage
from orchestrator.dashboard.filters import Filter
from orchestrator.dashboard.page import Page, Source
from orchestrator.dashboard.pages.run import RunFilter, export
from orchestrator.dashboard.render import PageSite, render
from orchestrator.dashboard.routes import RESULT_PAGE, ROUTES, Route, address
from orchestrator.model.codec import to_json
from orchestrator.model.settings import Settings
from orchestrator.store.database import Store, UnusableError
from orchestrator.store.queries import MissingError
from orchestrator.store.served import ServedStore
from orchestrator.store.triage import ConflictError
from workers.errors import InputError
from workers.process.artifacts import Artifacts

FormT = TypeVar("FormT", bound=Form)

RETRY_SECONDS = 5
MAX_FORM_BYTES = 2**18
TURN_SECONDS = 2
PAGES_AT_ONCE = 3
"""More threads would only take the interpreter from each other at every query."""
_STATUSES: dict[type[Exception], HTTPStatus] = {
    LockedError: HTTPStatus.UNAUTHORIZED,
    ForbiddenError: HTTPStatus.FORBIDDEN,
    MissingError: HTTPStatus.NOT_FOUND,
    ConflictError: HTTPStatus.CONFLICT,
    UnusableError: HTTPStatus.SERVICE_UNAVAILABLE,
}


class Dashboard:
    def __init__(self, settings: Settings, tokens: Tokens) -> None:
        self._home = settings.home
        self._access = Access(tokens)
        self._store = ServedStore(settings)
        self._starter = Starter(settings, self._store)
        self._artifacts = Artifacts.in_home(settings.home)
        self._turns = threading.Semaphore(PAGES_AT_ONCE)

    def application(self) -> ASGIApp:
        partial = functools.partial
        routes = [
            _posted(SIGN_IN, SignIn, self._sign_in),
            _posted("/sign-out", Form, self._sign_out),
            _posted("/events", Triage, self._triage),
            _posted(RESULT_PAGE, Start, self._start),
            *(routing.Route(path, partial(self._page, each)) for path, each in ROUTES.items()),
            routing.Route(SIGN_IN, self._sign_in_page),
            routing.Route("/artifacts/{digest}", partial(downloads.artifact, self._artifacts)),
            routing.Route("/static/{name}", partial(downloads.asset, self._home)),
        ]
        handlers = dict.fromkeys([InputError, HTTPException, Exception], self._explain)
        application = Starlette(routes=routes, exception_handlers=handlers)
        application.router.redirect_slashes = False  # that would lead out of a proxy's sub-path
        return Guard(application, self._access, self._explain)

    def _page(self, route: Route, request: Request) -> Response:
        pairs = request.query_params.multi_items()
        if "format" not in request.query_params and _wants_json(request):
            pairs.append(("format", "json"))
        asked = route.filter.read(pairs)

        def answer(store: Store) -> Response:
            source = Source(store, self._artifacts, frozenset(self._starter.under_way))
            if isinstance(asked, RunFilter) and asked.format == "csv":
                return downloads.as_csv(export(source, asked, **request.path_params))
            with self._turn():
                page = route.make(source, asked, **request.path_params)
                if asked.format == "json":
                    return _json(page.document)
                return HTMLResponse(render(page, self._site(request), request.scope["path"], asked))

        return self._store.read(answer)

    @contextlib.contextmanager
    def _turn(self) -> Iterator[None]:
        """Wait for a turn, but not for pages that are stuck."""
        has_turn = self._turns.acquire(timeout=TURN_SECONDS)
        try:
            yield
        finally:
            if has_turn:
                self._turns.release()

    def _sign_in_page(self, request: Request) -> Response:
        document = {"back": request.query_params.get("back", "/"), "error": None}
        page = Page("sign_in", "Sign in", document)
        return HTMLResponse(render(page, self._site(request), SIGN_IN, Filter()))

    def _sign_in(self, request: Request, form: SignIn) -> Response:
        return _done(request, form.back, {}, self._access.sign_in(request, form.token, form.author))

    def _sign_out(self, request: Request, form: Form) -> Response:
        if request.user.nonce:
            self._access.check_writer(request, form.nonce)
        return _done(request, form.back, {}, self._access.sign_out(request))

    def _triage(self, request: Request, form: Triage) -> Response:
        author = self._author(request, form)
        numbers = self._store.write(lambda store: actions.note(store, form, author))
        return _done(request, form.back, {"events": numbers})

    def _start(self, request: Request, form: Start) -> Response:
        start = functools.partial(
            self._starter.start, form=form, author=self._author(request, form)
        )
        run = self._store.write(lambda store: start(store, **request.path_params))
        return _done(request, f"/runs/{run}", {"run": run})

    def _author(self, request: Request, form: Form) -> str:
        self._access.check_writer(request, form.nonce)
        if not (author := request.user.name or form.author):
            raise InputError("what you decide is kept with your name", "give the field `author`")
        return str(author)

    def _site(self, request: Request) -> PageSite:
        top = _top(request)

        def url(path: str, /, **query: object) -> str:
            return top + address(path, **query)

        return PageSite(url, True, None, request.user, self._access.allows_writing)

    def _explain(self, request: Request, error: Exception) -> Response:
        status, problem = _problem(error)
        headers = {"WWW-Authenticate": "Bearer"} if status == HTTPStatus.UNAUTHORIZED else {}
        if status == HTTPStatus.METHOD_NOT_ALLOWED:
            headers = {"Allow": "GET"}
        if status == HTTPStatus.SERVICE_UNAVAILABLE and request.method == "GET":
            headers = dict.fromkeys(["Retry-After", "Refresh"], str(RETRY_SECONDS))
        if _wants_json(request):
            return _json({"error": str(problem)}, status, headers)
        site, path = self._site(request), request.scope["path"]
        sent = dict(getattr(request.state, "fields", ()))
        back = f"{address(path)}?{request.url.query}".removesuffix("?")
        document = {
            "status": status,
            "error": problem,
            "back": back if request.method == "GET" else sent.get("back", "/"),
            "was_sent": request.method == "POST",
            "text": sent.get("text", ""),
        }
        page = Page("problem", status.phrase, document)
        if status == HTTPStatus.UNAUTHORIZED:  # one who has no token cannot load the style sheet
            page = Page("sign_in", "Sign in", document)
            site = dataclasses.replace(
                site, inline=functools.partial(assets.asset, home=self._home)
            )
        return HTMLResponse(render(page, site, path, Filter()), status, headers)


def _problem(error: Exception) -> tuple[HTTPStatus, InputError]:
    match error:
        case InputError():
            return _STATUSES.get(type(error), HTTPStatus.BAD_REQUEST), error
        case HTTPException(status_code=HTTPStatus.METHOD_NOT_ALLOWED):
            return HTTPStatus.METHOD_NOT_ALLOWED, InputError("this address only reads", "use GET")
        case HTTPException():
            return HTTPStatus.NOT_FOUND, InputError("there is no page at this address")
    fault = InputError("this page could not be made", "the dashboard's own output says why")
    return HTTPStatus.INTERNAL_SERVER_ERROR, fault


def _posted(
    path: str, shape: type[FormT], act: Callable[[Request, FormT], Response]
) -> routing.Route:
    async def endpoint(request: Request) -> Response:
        body = b""
        async for chunk in request.stream():
            if len(body := body + chunk) > MAX_FORM_BYTES:
                raise InputError(f"that form is over {MAX_FORM_BYTES // 2**10} KiB", "shorten it")
        request.state.fields = parse_qsl(body.decode(errors="replace"))
        return await run_in_threadpool(act, request, shape.read(request.state.fields))

    return routing.Route(path, endpoint, methods=["POST"])


def _top(request: Request) -> str:
    """Return the way up to the overview. Links are relative, so any sub-path of a proxy works."""
    return "/".join([".."] * (request.scope["raw_path"].count(b"/") - 1)) or "."


def _done(request: Request, back: str, document: object, cookies: Sequence[str] = ()) -> Response:
    is_ours = back.startswith("/") and ".." not in unquote(back.partition("?")[0])
    response: Response = RedirectResponse(
        _top(request) + (back if is_ours else "/"), HTTPStatus.SEE_OTHER
    )
    if _wants_json(request):
        response = _json(document)
    for each in cookies:
        response.headers.append("Set-Cookie", each)
    return response


def _wants_json(request: Request) -> bool:
    if "format" in request.query_params:
        return request.query_params["format"] == "json"
    return request.headers.get("Accept", "").startswith("application/json")


def _json(
    document: object, status: int = HTTPStatus.OK, headers: dict[str, str] | None = None
) -> Response:
    return Response(to_json(document), status, headers, "application/json")
