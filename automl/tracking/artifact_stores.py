"""Says what is missing when an artifact store, such as an S3 bucket, cannot be used."""

from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

from automl.runtime.errors import AutoMLError
from automl.text import without_password
from automl.tracking.failures import cause_of, chain_of

_BOTO = ("boto3", "botocore", "s3transfer")
_ENDPOINT = "For a service other than AWS, set MLFLOW_S3_ENDPOINT_URL."
_CREDENTIALS = "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE."


@contextmanager
def reaching(location: str) -> Iterator[None]:
    """Around a use of the artifacts at `location`. Errors of other kinds pass as they are."""
    try:
        yield
    except Exception as error:
        if not (problem := _problem(error)):
            raise
        address = urlsplit(without_password(location))
        place = f"{address.scheme}://{address.netloc}"
        raise AutoMLError(f"Cannot use the artifact store {place}: {problem}") from None


def _problem(error: Exception) -> str | None:
    if isinstance(error, ModuleNotFoundError):
        if error.name in _BOTO:
            return "it needs boto3. Run `pip install boto3`, or install automl with its extra [s3]."
        return f"MLflow needs the module {error.name} for it. Install the package that has it."
    # boto3 is optional, so its errors are known by their names.
    ours = [each for each in chain_of(error) if type(each).__module__.startswith(_BOTO)]
    if not ours:
        return None
    cause = ours[-1]
    kind, reply = type(cause).__name__, getattr(cause, "response", None) or {}
    status = reply.get("ResponseMetadata", {}).get("HTTPStatusCode")
    if kind in ("NoCredentialsError", "PartialCredentialsError"):
        return f"no credentials were found. {_CREDENTIALS}"
    if kind == "ProfileNotFound":
        return "the profile that AWS_PROFILE names does not exist. Create it, or name another."
    if reply.get("Error", {}).get("Code") == "NoSuchBucket":
        return f"the bucket does not exist. Create it. {_ENDPOINT}"
    advice = _CREDENTIALS if status == 403 else _ENDPOINT if status is None else ""
    return f"{cause_of(cause).rstrip('.')}. {advice}".strip()
