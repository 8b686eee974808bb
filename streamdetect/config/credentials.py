"""Loads the secrets and certificates that the config names."""

import re
import ssl
from base64 import b64encode
from pathlib import Path

from pydantic import SecretStr

from streamdetect.config.security import Certificates, TokenLogin
from streamdetect.types.errors import UsageError


def read_secret(given: SecretStr | None, path: Path | None, setting: str) -> str:
    """The secret in `setting` or in its file; empty if there is neither."""
    if path is None:
        return given.get_secret_value() if given else ""
    # The path stays out of errors: a password typed in its place would show.
    try:
        secret = path.read_text("utf-8-sig").rstrip("\n")
    except OSError as error:
        raise UsageError(f"cannot read {setting}_file: {error.strerror}; check that path") from None
    except ValueError:
        raise UsageError(f"{setting}_file is not UTF-8 text; save it as that") from None
    if not secret:
        raise UsageError(f"{setting}_file is empty; put the secret in it")
    return secret


def basic_login(username: str, password: str) -> str:
    """The value of an Authorization header."""
    return "Basic " + b64encode(f"{username}:{password}".encode()).decode()


def login_headers(login: TokenLogin, section: str) -> dict[str, str]:
    """To be made for each request, because tokens in files are rotated."""
    if login.username:
        password = read_secret(login.password, login.password_file, f"{section}.password")
        return {"Authorization": basic_login(login.username, password)}
    if not (token := read_secret(login.token, login.token_file, f"{section}.token").strip()):
        return {}
    if not re.fullmatch(r"[!-~]+", token):
        raise UsageError(f"{section}.token must be one word of ASCII; give it without `Bearer`")
    return {"Authorization": f"Bearer {token}"}


def tls_context(tls: Certificates, section: str) -> ssl.SSLContext:
    """A context that always verifies the server's certificate."""
    for key, path in (("ca_file", tls.ca_file), ("cert_file", tls.cert_file), ("key_file", tls.key_file)):
        try:
            if path:
                path.open("rb").close()
        except OSError as error:
            # A PEM text pasted in place of a path may be a private key.
            shown = "" if "-----" in str(path) else f" {path}"
            raise UsageError(
                f"cannot read {section}.{key}{shown}: {error.strerror}; check the path"
            ) from None
    try:
        context = ssl.create_default_context(cafile=tls.ca_file)
    except ssl.SSLError:
        raise UsageError(
            f"{section}.ca_file {tls.ca_file} holds no PEM certificate; convert JKS, PKCS#12 or DER to PEM"
        ) from None
    context.check_hostname = tls.verify_hostname
    if tls.cert_file:
        # Never None, for which OpenSSL would prompt on the terminal.
        password = read_secret(tls.key_password, tls.key_password_file, f"{section}.key_password")
        try:
            context.load_cert_chain(tls.cert_file, tls.key_file, password)
        except (ssl.SSLError, ValueError) as error:
            if "MISMATCH" in str(error):
                raise UsageError(f"{section}.key_file is not the key of cert_file; use a pair") from None
            raise UsageError(
                f"cannot load {section}.cert_file with its key; both must be PEM, "
                f"and an encrypted key needs the right {section}.key_password"
            ) from None
    return context
