"""Settings, from the environment and the configuration file."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, NamedTuple
from urllib.parse import quote

import platformdirs
from pydantic import BeforeValidator, Field, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from gradewell.core.errors import ConfigError, Invalid, UnknownField
from gradewell.core.yaml_text import parse_yaml
from gradewell.schemas.base import Input, suggestion, validated
from gradewell.schemas.config import (
    ConfigFile,
    ExportConfig,
    JudgeConfig,
    MetricConfig,
    ProviderName,
    WebhookConfig,
)
from gradewell.schemas.judges import Price
from gradewell.schemas.options import Params
from gradewell.settings.judges import JudgeSettings as JudgeSettings
from gradewell.settings.judges import fallback_judge, judge_from_environment, judge_from_file
from gradewell.settings.private_files import find_private_paths
from gradewell.settings.secrets import (
    GradeExport,
    UnusableSecret,
    Webhook,
    read_export,
    read_webhook,
)
from gradewell.telemetry.logs import LogFormat, LogLevel

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel holds prompts/, rubrics/ and migrations/ inside the package; a checkout, at its top.
SHIPPED = _PACKAGE / "_data" if (_PACKAGE / "_data").is_dir() else _PACKAGE.parents[1]


class _Environment(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="GRADEWELL_", env_ignore_empty=True)

    home: Path = Field(default_factory=lambda: platformdirs.user_data_path("gradewell"))
    database_url: str | None = None
    config: Path | None = None
    judge_provider: Annotated[ProviderName, BeforeValidator(str.lower)] | None = None
    judge_url: str | None = None
    judge_model: str | None = None
    judge_key: str | None = None
    embedded_model: str | None = None
    worker_timeout_seconds: float = Field(30, ge=1, le=3600)
    log_format: LogFormat | None = None
    log_level: Annotated[LogLevel, BeforeValidator(str.lower)] = "info"

    @property
    def folder(self) -> Path:
        return self.home.expanduser().absolute()

    @property
    def database(self) -> str:
        return self.database_url or f"sqlite:///{quote(str(self.folder / 'gradewell.db'))}"

    @property
    def config_file(self) -> Path:
        return (self.config or Path("gradewell.yaml")).expanduser()


class CascadeSettings(NamedTuple):
    first: str
    second: str
    tolerance: float

    def __str__(self) -> str:
        return f"a cascade of {self.first}, then {self.second}, at tolerance {self.tolerance:g}"


@dataclass(frozen=True)
class Settings:
    home: Path
    database_url: str = field(repr=False)
    judges: dict[str, JudgeSettings]
    panels: dict[str, list[str]]
    cascades: dict[str, CascadeSettings]
    webhooks: dict[str, Webhook]
    export_grades: GradeExport | None
    rubric_folders: tuple[Path, ...]
    template_folders: tuple[Path, ...]
    annotator_max_cost_usd: float
    annotator_max_calls: int
    retention_days: float | None
    worker_timeout_seconds: float
    config_file: Path
    metrics: dict[str, MetricConfig]
    metric_modules: list[str]
    metric_path: tuple[Path, ...]
    """Folders in which dotted paths are looked for too."""
    config_files: tuple[Path, ...]

    @property
    def private_paths(self) -> list[str]:
        return find_private_paths(self.home, self.database_url, self.config_files)

    def check_secrets(self, *, sends_webhooks: bool) -> None:
        """For a service, which may be asked for any judge or webhook at any time."""
        for judge in self.judges.values():
            judge.check()
        for webhook in self.webhooks.values():
            if sends_webhooks and isinstance(webhook.key, UnusableSecret):
                raise ConfigError(webhook.key.reason)
        export = self.export_grades
        if sends_webhooks and export and isinstance(export.headers, UnusableSecret):
            raise ConfigError(export.headers.reason)


class Overlay(NamedTuple):
    """Extra configuration, as from an evaluation file. It wins over file and environment."""

    values: Any
    file: Path
    """Where it was written, for messages and relative paths."""


def load_settings(overlay: Overlay | None = None, **given: Any) -> Settings:
    """Reads the environment and the configuration file. `given` overrides the environment."""
    environment = _environment(**given)
    path = environment.config_file
    if environment.config and not path.exists():
        named_by = "config" if "config" in given else "GRADEWELL_CONFIG"
        raise ConfigError(f"{named_by} names {path}, which does not exist. Correct it.")
    file = _parse_config(read_yaml(path) if path.exists() else None, path)
    files = [path.absolute()]
    default = judge_from_environment(
        environment.judge_provider,
        environment.judge_url,
        environment.judge_model,
        environment.judge_key,
    )
    if overlay:
        more, path = _parse_config(*overlay), overlay.file
        file, default = file.merged_with(more), None if "default" in more.judges else default
        files.append(path.absolute())

    configs = dict(file.judges)
    if default:
        configs.pop("default", None)
    panels = {name: config.panel for name, config in configs.items() if config.panel}
    cascades = {
        name: CascadeSettings(config.cascade[0], config.cascade[1], config.tolerance)
        for name, config in configs.items()
        if config.cascade
    }
    groups = panels | {name: [one.first, one.second] for name, one in cascades.items()}
    configs = {name: config for name, config in configs.items() if name not in groups}
    for name, members in groups.items():
        for member in members:
            if member in groups or member not in ("default", *configs):
                kind = "panel" if name in panels else "cascade"
                raise ConfigError(
                    f"{path}: judges.{name}.{kind}: {member} is not a single judge. Define it, "
                    "or remove it."
                )
    judges = {name: judge_from_file(config, path, name) for name, config in configs.items()}
    if "default" not in groups:
        judges = {
            "default": default
            or judges.get("default")
            or fallback_judge(environment.embedded_model),
            **judges,
        }

    return Settings(
        home=environment.folder,
        database_url=environment.database,
        judges=judges,
        panels=panels,
        cascades=cascades,
        webhooks={name: read_webhook(config, path, name) for name, config in file.webhooks.items()},
        export_grades=read_export(file.export_grades, path) if file.export_grades else None,
        annotator_max_cost_usd=file.annotator_max_cost_usd,
        annotator_max_calls=file.annotator_max_calls,
        retention_days=file.retention_days,
        worker_timeout_seconds=environment.worker_timeout_seconds,
        rubric_folders=_folders(file.rubric_folders, path, "rubric_folders"),
        template_folders=_folders(file.template_folders, path, "template_folders"),
        config_file=path,
        metrics=file.metrics,
        metric_modules=file.metric_modules,
        metric_path=tuple(one.parent for one in files),
        config_files=tuple(files),
    )


def database_url() -> str:
    """The database's URL alone, for commands that must work with no judge configured."""
    return _environment().database


def log_settings() -> tuple[LogFormat | None, LogLevel]:
    environment = _environment()
    return environment.log_format, environment.log_level


def data_folder() -> Path:
    return _environment().folder


def private_paths() -> list[str]:
    """The paths that a service with this environment would hide from a metric's commands."""
    environment = _environment()
    return find_private_paths(environment.folder, environment.database, [environment.config_file])


def _environment(**given: Any) -> _Environment:
    try:
        return _Environment(**given)
    except ValidationError as error:
        fault = error.errors()[0]
        raise ConfigError(f"GRADEWELL_{str(fault['loc'][0]).upper()}: {fault['msg']}.") from None


def read_yaml(path: Path, *, as_text: bool = False) -> Any:
    try:
        return path.read_text("utf-8-sig").strip() if as_text else parse_yaml(path.read_bytes())
    except UnicodeDecodeError:
        raise ConfigError(f"{path}: cannot be read. Save it as UTF-8.") from None
    except OSError as error:
        raise ConfigError(f"{path}: cannot be read: {error.strerror}.") from None
    except Invalid as error:
        raise ConfigError(f"{path}: {error.message}") from None


def _parse_config(values: Any, path: Path) -> ConfigFile:
    try:
        file = validated(ConfigFile, values or {})
    except Invalid as error:
        raise ConfigError(f"{path}: {error.message}{_key_hint(error)}") from None
    file.resolve_paths(path.absolute().parent)
    return file


def _key_hint(error: Invalid) -> str:
    if not isinstance(error, UnknownField) or not error.location:
        return ""
    *parents, key = error.location
    if "." in key:
        return " YAML does not nest keys at a dot. Write each on its own line, indented."
    if key in ("key", "api_key"):
        return " Put the key in an environment variable, and name that in key_env."
    inner: dict[str, type[Input]] = {"params": Params, "price": Price}
    inner |= {"judges": JudgeConfig, "webhooks": WebhookConfig, "export_grades": ExportConfig}
    model = inner[parents[::2][-1]] if parents else ConfigFile
    return suggestion(key, model.model_fields) or f" Use: {', '.join(model.model_fields)}."


def _folders(names: list[str], path: Path, key: str) -> tuple[Path, ...]:
    folders = tuple(map(Path, names))
    for folder in folders:
        if not folder.is_dir():
            raise ConfigError(f"{path}: {key}: {folder} is not a folder. Create it or remove it.")
    return folders
