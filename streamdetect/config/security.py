"""Encryption and credentials, for the brokers and the schema registry."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, field_validator, model_validator

from streamdetect.config.base import Section


def check_address(url: str) -> str:
    if "@" in url:
        raise ValueError("a login in the address would show in logs; set username and password instead")
    with suppress(ValueError):  # Its errors quote the address, which may hold a password after all.
        parts = urlsplit(url)
        is_plain = re.fullmatch(r"[!-~]+", url) and not re.search("[?#]", url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and is_plain:
            return url.rstrip("/")
    raise ValueError("write the address as https://host:port or http://host:port")


class Certificates(Section):
    ca_file: Path | None = Field(None, description="PEM file of authorities to trust, not the system's.")
    cert_file: Path | None = Field(None, description="PEM certificate of this client, for mutual TLS.")
    key_file: Path | None = Field(None, description="Its PEM key, unless `cert_file` holds that too.")
    key_password: SecretStr | None = Field(None, description="Unlocks the key; set it in the environment.")
    key_password_file: Path | None = Field(None, description="A file that holds it instead.")
    verify_hostname: bool = Field(True, description="Require that a certificate names its host.")

    @model_validator(mode="after")
    def _key_is_complete(self) -> Self:
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs its certificate; set cert_file too")
        if self.key_password and self.key_password_file:
            raise ValueError("key_password and key_password_file are both set; keep one")
        return self


class TlsConfig(Certificates):
    enabled: bool | None = Field(None, description="Unset, TLS is on if a certificate or SASL is set.")

    @model_validator(mode="after")
    def _files_are_used(self) -> Self:
        if self.enabled is False and (self.ca_file or self.cert_file):
            raise ValueError("certificates are set but enabled is false; leave out one or the other")
        return self


class Login(Section):
    username: str | None = Field(None, description="The account to log in with.")
    password: SecretStr | None = Field(None, description="Its password; set it in the environment.")
    password_file: Path | None = Field(None, description="A file that holds it instead.")

    @model_validator(mode="after")
    def _login_is_complete(self) -> Self:
        if self.password and self.password_file:
            raise ValueError("password and password_file are both set; keep one")
        if bool(self.username) != bool(self.password or self.password_file):
            raise ValueError("a login needs a username, and a password or password_file; set both")
        return self


class TokenLogin(Login):
    token: SecretStr | None = Field(None, description="A bearer token instead; set it in the environment.")
    token_file: Path | None = Field(None, description="A file that holds it instead.")

    @model_validator(mode="after")
    def _logs_in_one_way(self) -> Self:
        if sum(map(bool, (self.username, self.token, self.token_file))) > 1:
            raise ValueError("more than one of username, token and token_file is set; keep one")
        return self


class OAuthConfig(Section):
    token_url: str | None = Field(None, description="The OAuth server's token endpoint.")
    client_id: str | None = Field(None, description="The client to log in as.")
    client_secret: SecretStr | None = Field(None, description="Its secret; set it in the environment.")
    client_secret_file: Path | None = Field(None, description="A file that holds it instead.")
    scope: str | None = Field(None, description="Scopes to ask for, with spaces between.")
    audience: str | None = Field(None, description="The audience to ask for, where the server wants one.")
    extensions: dict[str, str] = Field({}, description="SASL extensions, such as `logicalCluster`.")
    tls: Certificates = Certificates()

    @field_validator("token_url")
    @classmethod
    def _check_url(cls, url: str | None) -> str | None:
        if url is not None:
            check_address(url.replace("?", "/", 1))  # Some servers need a query, or a final slash.
        return url

    @field_validator("extensions")
    @classmethod
    def _check_extensions(cls, extensions: dict[str, str]) -> dict[str, str]:
        for name, value in extensions.items():
            if name == "auth" or not re.fullmatch("[A-Za-z]+", name) or not re.fullmatch("[ -~]+", value):
                raise ValueError("write each as name: value in ASCII, with a name of letters other than auth")
        return extensions

    @model_validator(mode="after")
    def _one_secret(self) -> Self:
        if self.client_secret and self.client_secret_file:
            raise ValueError("client_secret and client_secret_file are both set; keep one")
        return self


class SaslConfig(Login):
    mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "AWS_MSK_IAM"] | None = (
        Field(None, description="`PLAIN`, `SCRAM-SHA-256`, `SCRAM-SHA-512`, `OAUTHBEARER` or `AWS_MSK_IAM`.")
    )
    aws_region: str | None = Field(
        None, pattern="^[a-z0-9-]+$", description="For `AWS_MSK_IAM`, if the brokers' names do not show it."
    )
    oauth: OAuthConfig = OAuthConfig()

    @property
    def uses_tokens(self) -> bool:
        return self.mechanism in ("OAUTHBEARER", "AWS_MSK_IAM")

    @field_validator("mechanism", mode="before")
    @classmethod
    def _any_case(cls, written: object) -> object:
        return written.upper() if isinstance(written, str) else written

    @model_validator(mode="after")
    def _mechanism_has_a_login(self) -> Self:
        oauth = self.oauth
        if self.mechanism != "OAUTHBEARER" and oauth != OAuthConfig():
            raise ValueError("the settings under oauth need their mechanism; set it to OAUTHBEARER")
        if self.mechanism != "AWS_MSK_IAM" and self.aws_region:
            raise ValueError("aws_region needs its mechanism; set it to AWS_MSK_IAM")
        has_secret = oauth.client_secret or oauth.client_secret_file
        if self.mechanism == "OAUTHBEARER" and not (oauth.token_url and oauth.client_id and has_secret):
            raise ValueError("OAUTHBEARER needs a client; set oauth.token_url, .client_id and .client_secret")
        if self.uses_tokens and self.username:
            raise ValueError(f"{self.mechanism} takes no username or password; leave them out")
        if self.username and not self.mechanism:
            raise ValueError("a login needs a mechanism; set it to PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512")
        if self.mechanism and not self.username and not self.uses_tokens:
            raise ValueError(f"{self.mechanism} needs a login; set username, and password or password_file")
        return self
