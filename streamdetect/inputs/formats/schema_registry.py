"""Asks a Confluent-compatible schema registry for schemas."""

import re
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import msgspec

from streamdetect.config.credentials import basic_login, read_secret, tls_context
from streamdetect.config.input import RegistryConfig
from streamdetect.inputs.formats.limits import MAX_MESSAGE_BYTES
from streamdetect.inputs.formats.messages import RegistryUnavailableError, UnreadableError

_TIMEOUT_SECONDS = 5
_NOT_THERE = (400, 404, 422)
_NO_SUCH_SCHEMA = re.compile(rb'"error_code"\s*:\s*4040[123]')


class Reference(msgspec.Struct, frozen=True):
    subject: str
    version: int


class Registered(msgspec.Struct, rename="camel"):
    schema: str
    schema_type: str = "AVRO"
    references: list[Reference] | None = None


class Registry:
    def __init__(self, config: RegistryConfig) -> None:
        self._url = str(config.url)
        self._context = tls_context(config.tls, "input.registry.tls")
        password = read_secret(config.password, config.password_file, "input.registry.password")
        self._login = config.username and basic_login(config.username, password)

    def fetch(self, path: str) -> Registered:
        try:
            status, body = self._get(path)
            if status == 200:
                return msgspec.json.decode(body, type=Registered)
            if status in _NOT_THERE and self._is_registry(body):
                raise UnreadableError(
                    "unknown_schema", f"the registry has no {path}; check that the producer uses the same one"
                )
        except (OSError, HTTPException) as error:
            cause = getattr(error, "reason", error)
            raise self._unavailable(f"cannot be reached ({cause})", "url and .tls") from None
        except (ValueError, RecursionError):
            raise self._unavailable("does not answer as a registry", "url") from None
        if status in (401, 403):
            raise self._unavailable(f"refuses the login (HTTP {status})", "username and .password")
        raise self._unavailable(f"answers HTTP {status}", "url")

    def _is_registry(self, refusal: bytes) -> bool:
        """A wrong address gives 404 too, and must not send good messages to the dead letters."""
        if _NO_SUCH_SCHEMA.search(refusal):
            return True
        status, body = self._get("/schemas/types")
        return status == 200 and b"AVRO" in body

    def _get(self, path: str) -> tuple[int, bytes]:
        request = Request(self._url + path, headers={"Accept": "application/json"})
        if self._login:
            request.add_unredirected_header("Authorization", self._login)
        try:
            answer = urlopen(request, timeout=_TIMEOUT_SECONDS, context=self._context)
        except HTTPError as error:
            answer = error
        with answer:
            return answer.status, answer.read(MAX_MESSAGE_BYTES)

    def _unavailable(self, cause: str, settings: str) -> RegistryUnavailableError:
        return RegistryUnavailableError(
            f"the schema registry at {self._url} {cause}; check that it is up, and input.registry.{settings}"
        )
