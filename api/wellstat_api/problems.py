"""Every error as an RFC 9457 problem document that says what to change."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import Field, ValidationError
from starlette.exceptions import HTTPException
from starlette.types import Scope

from wellstat.schema import InputError, Model, TooLargeError
from wellstat_worker.script import UnavailableError
from wellstat_worker.store import QueueFullError, UnknownJobError

MEDIA_TYPE = "application/problem+json"
RETRY_SOON = {"Retry-After": "5"}
MAX_FIELD_ERRORS = 10
MAX_FAULTS_READ = 50_000  # pydantic hands over all of them or none, at a kilobyte each


class FieldError(Model):
    field: str = Field(description="The path to the field, such as `chip.lattice`.")
    message: str


class Problem(Model):
    """An RFC 9457 problem document."""

    type: str = "about:blank"
    title: str
    status: int
    code: str = Field(description="Stable, for programs.")
    detail: str = Field(description="What is wrong and what to change, for people.")
    errors: list[FieldError] = Field(description="The fields at fault, where there are any.")
    request_id: str = Field(description="Finds this request in the service's log.")


class ProblemError(HTTPException):
    """Answers the request with a problem. Pass arguments by position, so that it pickles."""

    def __init__(
        self,
        status: int,
        code: str,
        detail: str,
        headers: Mapping[str, str] | None = None,
        errors: Sequence[FieldError] = (),
    ) -> None:
        super().__init__(status, _shortened(detail, 4000), headers)
        self.code, self.errors = code, errors

    def response(self, scope: Scope) -> Response:
        scope["state"]["problem"] = self.code  # for the log
        problem = Problem(
            title=HTTPStatus(self.status_code).phrase,
            status=self.status_code,
            code=self.code,
            detail=self.detail,
            errors=list(self.errors),
            request_id=scope["state"]["request_id"],
        )
        return Response(problem.model_dump_json(), self.status_code, self.headers, MEDIA_TYPE)


def invalid_field(field: str, message: str) -> ProblemError:
    return _refusal(422, "invalid_input", {field: message})


def _invalid_input(error: InputError | ValidationError | RequestValidationError) -> ProblemError:
    faults: Sequence[Mapping[str, Any]]
    if isinstance(error, ValidationError) and error.error_count() > MAX_FAULTS_READ:
        error = InputError(f"{error.error_count():,} values are wrong. Send a few, to learn why.")
    if isinstance(error, InputError):
        faults = [{"type": "value_error", "loc": (), "ctx": {"error": error}}]
    elif isinstance(error, ValidationError):
        faults = error.errors(include_url=False, include_input=False)
    else:  # FastAPI starts each path with where it looked: "body", "query" and so on
        faults = [{**fault, "loc": fault["loc"][1:]} for fault in error.errors()]
    faults = faults[:MAX_FIELD_ERRORS]
    described: dict[str, str] = {}
    for fault in faults:
        described.setdefault(_field(fault["loc"]), _mend(fault))
    if any(isinstance(fault.get("ctx", {}).get("error"), TooLargeError) for fault in faults):
        return _refusal(413, "too_large", described)
    return _refusal(422, "invalid_input", described)


@contextmanager
def refusing_invalid() -> Iterator[None]:
    """Around the parsing of a request. Anywhere else a ValidationError is our own fault."""
    try:
        yield
    except (InputError, ValidationError) as error:
        raise _invalid_input(error) from None


async def answer_error(request: Request, error: Exception) -> Response:
    """The exception handler for all of `ANSWERED_ERRORS`."""
    if isinstance(error, InputError | RequestValidationError):
        problem = _invalid_input(error)
    elif isinstance(error, ProblemError):
        problem = error
    elif isinstance(error, HTTPException):
        code, detail = _FRAMEWORK_ERRORS.get(error.status_code, ("bad_request", error.detail))
        problem = ProblemError(error.status_code, code, detail, error.headers)
    else:
        status, code, headers = _STORE_ERRORS[type(error)]
        problem = ProblemError(status, code, str(error), headers)
    return problem.response(request.scope)


_STORE_ERRORS: dict[type[Exception], tuple[int, str, dict[str, str]]] = {
    UnknownJobError: (404, "unknown_job", {}),
    QueueFullError: (429, "queue_full", RETRY_SOON),
    UnavailableError: (503, "unavailable", RETRY_SOON),
}
ANSWERED_ERRORS = (InputError, RequestValidationError, HTTPException, *_STORE_ERRORS)

_FRAMEWORK_ERRORS = {
    404: ("not_found", "Nothing is at this path. /docs lists the calls."),
    405: ("wrong_method", "This path takes another method; see the Allow header."),
}


def _field(path: Sequence[str | int]) -> str:
    if path and path[0] == "metadata":  # pydantic goes on to name each type that a value may have
        path = path[:2]
    return ".".join(_shortened(str(step), 60) for step in path)


def _mend(fault: Mapping[str, Any]) -> str:
    match fault["type"]:
        case "value_error":
            return str(fault["ctx"]["error"])
        case "model_type" | "model_attributes_type":
            return "Send a JSON object."
        case "missing":
            return "This field is required; add it."
    return f"{fault['msg']}."


def _refusal(status: int, code: str, described: Mapping[str, str]) -> ProblemError:
    lines = [(field, _shortened(message, 2000)) for field, message in described.items()]
    detail = " ".join(f"{field}: {message}" if field else message for field, message in lines)
    errors = [FieldError(field=field, message=message) for field, message in lines if field]
    return ProblemError(status, code, detail, None, errors)


def _shortened(text: str, length: int) -> str:
    """Callers' text may be huge, or hold half a surrogate pair. The mend stands at the end."""
    if len(text) > length:
        text = f"{text[: length // 2]}…{text[-length // 2 :]}"
    return text.encode(errors="replace").decode()
