"""Serves a model through MLflow's scoring protocol.

MLflow's own server reads the code 007 in CSV as 7, and sets no limit on the size of a
request. So its content types, replies and errors are used here, around our own reading of requests.
"""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from email.message import Message
from typing import Any

from mlflow import __version__ as mlflow_version
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from automl.data.limits import MAX_EXPLAINED_ROWS, MAX_REQUEST_BYTES
from automl.messages import for_command, message_of, option
from automl.runtime.cells import shorten
from automl.runtime.entry import REASON_PARAMS
from automl.runtime.errors import AutoMLError
from automl.runtime.names import listing
from automl.serving import payloads
from automl.serving.loading import LoadedModel
from automl.tracking.mlflow_internals import scoring_error, scoring_reply

_JSON = "application/json"
_READERS = {
    _JSON: payloads.read_json,
    "text/csv": payloads.read_csv,
    "application/vnd.apache.parquet": payloads.read_parquet,
}
_PARAM_TYPES = {
    "double": ((int, float), "a number, such as 0.9"),
    "long": ((int,), "a whole number"),
    "boolean": ((bool,), "true or false"),
    "string": ((str,), "text"),
}
_AT_ONCE = 4  # so that a long request holds up no short one, and memory stays bounded
_LINGER_SECONDS = 4  # less than the wait for open requests at shutdown


def scoring_app(model: LoadedModel) -> Starlette:
    slots = asyncio.Semaphore(_AT_ONCE)

    async def invocations(request: Request) -> Response:
        try:
            kind, charset = _content_type(request)
            body = await _body(request)
            async with slots:
                reply = await run_in_threadpool(_score, model, body, kind, charset)
        except AutoMLError as error:
            status = 413 if isinstance(error, payloads.TooLarge) else 400
            return _Refusal(status, for_command(message_of(error)))
        except asyncio.CancelledError:  # at shutdown, where uvicorn would print a traceback
            return Response("The server is stopping.", 503, media_type="text/plain")
        return Response(reply, media_type=_JSON)

    async def refuse(request: Request, error: Any) -> Response:
        return _Refusal(error.status_code, error.detail, error.headers)

    healthy, version = Response("\n", media_type=_JSON), Response(mlflow_version, media_type=_JSON)
    routes = [
        Route("/invocations", invocations, methods=["POST"]),
        Route("/ping", healthy, methods=["GET"]),
        Route("/health", healthy, methods=["GET"]),
        Route("/version", version, methods=["GET"]),
    ]
    return Starlette(routes=routes, exception_handlers={HTTPException: refuse})


def _score(model: LoadedModel, body: bytes, kind: str, charset: str | None) -> str:
    payload = _READERS[kind](body, charset, model.schema.columns)
    frame, options = payload.raw.to_frame(), _options(payload.params, model.params)
    asked = next(filter(options.get, REASON_PARAMS), None)
    if asked and len(frame) > MAX_EXPLAINED_ROWS:
        raise payloads.TooLarge(
            f"With {asked!r}, a request may have {MAX_EXPLAINED_ROWS:,} rows. Send it in parts, "
            f"or use `automl predict {option(asked)}`."
        )
    predictions = model.predict(frame, **options)
    gaps = predictions.isna()
    if gaps.any(axis=None):  # JSON has no NaN
        predictions = predictions.astype(object).mask(gaps, None)
    return scoring_reply(predictions)


def _options(params: Mapping[str, Any], types: Mapping[str, str]) -> dict[str, Any]:
    """Check each param against the type that the model states. The model checks their ranges."""
    options = {name: value for name, value in params.items() if value is not None}
    options = {
        name: value for name, value in options.items() if name in types or value is not False
    }
    if unknown := sorted(options.keys() - types.keys()):
        raise AutoMLError(
            f"'params' takes {listing(list(types)) or 'nothing here'}, not {listing(unknown)}."
        )
    for name, value in options.items():
        kinds, wanted = _PARAM_TYPES[types[name]]
        if type(value) not in kinds:
            raise AutoMLError(f"The param {name!r} is {shorten(repr(value))}. Give {wanted}.")
    return options


def _content_type(request: Request) -> tuple[str, str | None]:
    header, given = Message(), request.headers.get("content-type", "")
    header["content-type"] = given
    if header.get_content_type() not in _READERS:
        found = shorten(repr(given)) if given else "missing"
        raise HTTPException(415, f"The Content-Type is {found}. Use one of: {', '.join(_READERS)}.")
    if request.headers.get("content-encoding", "identity") != "identity":
        raise HTTPException(415, "The request has a Content-Encoding. Send it uncompressed.")
    return header.get_content_type(), header.get_content_charset()


async def _body(request: Request) -> bytes:
    _check_length(int(request.headers.get("content-length", 0)))
    body = bytearray()
    try:
        async for part in request.stream():
            body += part
            _check_length(len(body))
    except ClientDisconnect:
        raise AutoMLError("The request was cut off.") from None
    request.scope["automl.read"] = True
    return bytes(body)


def _check_length(length: int) -> None:
    if length > MAX_REQUEST_BYTES:
        raise payloads.TooLarge(
            f"The request is larger than {MAX_REQUEST_BYTES >> 20} MiB. Send it in parts, or use "
            "`automl predict`."
        )


class _Refusal(Response):
    """An error as MLflow writes it. It goes out at once, but the connection waits for the rest of
    the request, since a client that is cut off while sending never reads the reason.
    """

    def __init__(self, status: int, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(scoring_error(message), status, headers, _JSON)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        head = {"status": self.status_code, "headers": self.raw_headers}
        await send({"type": "http.response.start", **head})
        await send({"type": "http.response.body", "body": self.body, "more_body": True})
        with suppress(TimeoutError):
            async with asyncio.timeout(_LINGER_SECONDS):
                while "automl.read" not in scope and (await receive()).get("more_body"):
                    pass
        await send({"type": "http.response.body"})
