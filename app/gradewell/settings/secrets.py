"""Keys, secrets and headers, which the configuration names by environment variable."""

import base64
import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from pydantic import SecretBytes, SecretStr

from gradewell.core.errors import ConfigError
from gradewell.schemas.config import ExportConfig, WebhookConfig


@dataclass(frozen=True)
class UnusableSecret:
    """Stands for a secret that is unset or malformed, so that only what needs it has to stop."""

    reason: str


@dataclass(frozen=True)
class Webhook:
    url: str = field(repr=False)
    key: SecretBytes | UnusableSecret


@dataclass(frozen=True)
class GradeExport:
    url: str = field(repr=False)
    headers: dict[str, str] | UnusableSecret = field(repr=False)


def read_export(config: ExportConfig, path: Path) -> GradeExport:
    """The headers are written as in OTEL_EXPORTER_OTLP_HEADERS."""
    if config.headers_env is None:
        return GradeExport(config.otlp_url, {})
    at = "export_grades.headers_env"
    secret = from_variable(config.headers_env, path, at)
    if isinstance(secret, UnusableSecret):
        return GradeExport(config.otlp_url, secret)
    headers = {}
    for pair in filter(str.strip, secret.get_secret_value().split(",")):
        found = re.fullmatch(r" *([\w.-]+) *= *([!-~][ -~]*)", unquote(pair), re.ASCII)
        if found is None:
            reason = f"{path}: {at}: write {config.headers_env} as name=value,name=value."
            return GradeExport(config.otlp_url, UnusableSecret(reason))
        headers[found[1].lower()] = found[2].strip()
    return GradeExport(config.otlp_url, headers)


def read_webhook(config: WebhookConfig, path: Path, name: str) -> Webhook:
    """Reads the secret as the Standard Webhooks library does, so that both have the same key."""
    at = f"webhooks.{name}.secret_env"
    secret = from_variable(config.secret_env, path, at)
    if isinstance(secret, UnusableSecret):
        return Webhook(config.url, secret)
    with suppress(ValueError):
        if key := base64.b64decode(secret.get_secret_value().removeprefix("whsec_") + "=="):
            return Webhook(config.url, SecretBytes(key))
    reason = (
        f"{path}: {at}: {config.secret_env} is not base64, so no Standard Webhooks library could "
        'verify its signatures. Make a secret with: echo "whsec_$(openssl rand -base64 32)"'
    )
    return Webhook(config.url, UnusableSecret(reason))


def from_variable(variable: str, path: Path, at: str) -> SecretStr | UnusableSecret:
    # A key pasted here by mistake must not reach the log.
    if not variable.isidentifier() or (variable not in os.environ and not variable.isupper()):
        raise ConfigError(
            f"{path}: {at} must name an environment variable that is set, not the key itself."
        )
    try:
        secret = as_secret(os.environ.get(variable), variable)
    except ConfigError as error:
        return UnusableSecret(error.message)
    return secret or UnusableSecret(
        f"{path}: {at}: the environment variable {variable} is not set."
    )


def as_secret(value: str | None, variable: str) -> SecretStr | None:
    key = (value or "").strip()
    if not (key.isascii() and key.isprintable()):
        raise ConfigError(f"{variable} holds characters that no key has. Copy the key again.")
    return SecretStr(key) if key else None
