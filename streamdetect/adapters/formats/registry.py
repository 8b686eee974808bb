"""Asks a Confluent-compatible schema registry for schemas."""

from base64 import b64encode
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import msgspec

from streamdetect.adapters.credentials import read_secret, tls_context
from streamdetect.adapters.formats.limits import MAX_MESSAGE_BYTES
from streamdetect.adapters.formats.messages import RegistryUnavailableError, UnreadableError
from streamdetect.domain.config.input import RegistryConfig

_TIMEOUT_SECONDS = 5
_NO_SUCH_SCHEMA = (40401, 40402, 40403)


class Reference(msgspec.Struct, frozen=True):
    subject: str
    version: int


class Registered(msgspec.Struct, rename="camel"):
    schema: str
    schema_type: str = "AVRO"
    references: list[Reference] | None = None


class _Failure(msgspec.Struct):
    error_code: int


class Registry:
    def __init__(self, config: RegistryConfig) -> None:
        self._url = str(config.url)
        self._context = tls_context(config.tls, "input.registry.tls")
        password = read_secret(config.password, config.password_file, "input.registry.password")
        self._login = config.username and b64encode(f"{config.username}:{password}".encode()).decode()

    def fetch(self, path: str) -> Registered:
        request = Request(self._url + path, headers={"Accept": "application/json"})
        if self._login:
            request.add_unredirected_header("Authorization", f"Basic {self._login}")
        try:
            try:
                with urlopen(request, timeout=_TIMEOUT_SECONDS, context=self._context) as answer:
                    return msgspec.json.decode(answer.read(MAX_MESSAGE_BYTES), type=Registered)
            except HTTPError as error:
                with error:
                    raise self._refusal(error, path) from None
        except (OSError, HTTPException) as error:
            cause = getattr(error, "reason", error)
            raise self._unavailable(f"cannot be reached ({cause})", "url and .tls") from None
        except (ValueError, RecursionError):
            raise self._unavailable("does not answer as a registry", "url") from None

    def _refusal(self, error: HTTPError, path: str) -> Exception:
        if error.code in (401, 403):
            return self._unavailable(f"refuses the login (HTTP {error.code})", "username and .password")
        # Any other 404 comes from a wrong address, and must not send good messages to the dead letters.
        if (
            error.code == 404
            and msgspec.json.decode(error.read(65_536), type=_Failure).error_code in _NO_SUCH_SCHEMA
        ):
            return UnreadableError(
                "unknown_schema",
                f"the registry has no {path}; check that the producer uses the same registry",
            )
        return self._unavailable(f"answers HTTP {error.code}", "url")

    def _unavailable(self, cause: str, settings: str) -> RegistryUnavailableError:
        return RegistryUnavailableError(
            f"the schema registry at {self._url} {cause}; check that it is up, and input.registry.{settings}"
        )
