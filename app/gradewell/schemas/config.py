"""The configuration file."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import SplitResult, urlsplit

from pydantic import ConfigDict, Field, ValidationInfo, field_validator, model_validator

from gradewell.core import limits
from gradewell.schemas.base import Input, Name
from gradewell.schemas.items import either
from gradewell.schemas.judges import Price
from gradewell.schemas.metrics import PassCondition
from gradewell.schemas.options import Params

ProviderName = Literal["openai", "openai-responses", "anthropic", "gemini", "bedrock"]

# What an SDK adds to a base address, and people paste with it.
_CALL_PATHS = {
    "openai": "/chat/completions",
    "openai-responses": "/responses",
    "anthropic": "/v1/messages",
}
_ONLY_FOR = {
    "embedded": ("openai",),
    "prefill": ("openai",),
    "api_version": ("openai", "openai-responses"),
    "region": ("bedrock", "gemini"),
    "project": ("gemini",),
}


def _address(url: str, example: str) -> SplitResult:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or " " in url:
        raise ValueError(f"write a full address with no spaces, such as {example}")
    return parts


class JudgeConfig(Input):
    provider: ProviderName = "openai"
    model: str | None = Field(None, min_length=1)
    panel: list[Name] | None = Field(None, min_length=2, max_length=9)
    cascade: list[Name] | None = Field(None, min_length=2, max_length=2)
    tolerance: float = Field(0.05, ge=0.005, le=0.5)
    url: str | None = None
    key_env: str | None = Field(None, min_length=1)
    api_version: str | None = None
    region: str | None = Field(None, pattern=r"^[a-z][a-z0-9-]*$")
    project: str | None = Field(None, pattern=r"^[a-z0-9][a-z0-9.:-]*$")
    embedded: bool = False
    context_tokens: int | None = Field(None, ge=256)
    price: Price | None = None
    params: Params = Field(default_factory=Params)
    extra_body: dict[str, Any] = Field(default_factory=dict)
    timeout_seconds: float | None = Field(None, gt=0, le=limits.TIMEOUT_SECONDS)
    max_attempts: int = Field(4, ge=1, le=20)
    max_concurrency: int | None = Field(None, ge=1, le=1000)
    requests_per_minute: int | None = Field(None, ge=1)
    tokens_per_minute: int | None = Field(None, ge=1)
    max_wait_seconds: float | None = Field(None, gt=0)
    logprobs: bool = True
    prefill: bool | None = None
    vision: bool = True

    @field_validator("url")
    @classmethod
    def _is_base_url(cls, url: str | None, info: ValidationInfo) -> str | None:
        if url is None:
            return None
        parts = _address(url.strip(), "http://localhost:11434/v1")
        if parts.query or parts.username:
            raise ValueError("leave out the query and any password; use api_version and key_env")
        path = _CALL_PATHS.get(info.data.get("provider", ""), "")
        return url.strip().rstrip("/").removesuffix(path)

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.cascade:
            if others := self.model_fields_set - {"cascade", "tolerance"}:
                raise ValueError(f"a cascade takes no {min(others)}; set that on its judges")
            if len(set(self.cascade)) < len(self.cascade):
                raise ValueError("a cascade names two judges: a cheap one, then a strong one")
            return self
        if "tolerance" in self.model_fields_set:
            raise ValueError("tolerance is for a cascade; add cascade: [small, large]")
        if self.panel:
            if others := self.model_fields_set - {"panel"}:
                raise ValueError(f"a panel takes no {min(others)}; set that on its judges")
            if len(set(self.panel)) < len(self.panel):
                raise ValueError("a panel names each judge once; use samples for more draws")
            return self
        for name, providers in _ONLY_FOR.items():
            if getattr(self, name) and self.provider not in providers:
                raise ValueError(f"{name} is only for the provider {' or '.join(providers)}")
        if self.embedded and (self.url or self.key_env or self.api_version):
            raise ValueError("an embedded judge takes no url, key_env or api_version")
        if not self.embedded and not self.model:
            raise ValueError("add model, the name that the provider knows it by")
        if self.api_version and not self.url:
            raise ValueError("api_version is for Azure; add url, the resource's endpoint")
        if reserved := self.extra_body.keys() & {"model", "messages", "stream", "n"}:
            raise ValueError(f"remove {min(reserved)} from extra_body; Gradewell sets it")
        return self


class WebhookConfig(Input):
    url: str
    secret_env: str = Field(min_length=1)

    @field_validator("url")
    @classmethod
    def _is_url(cls, url: str) -> str:
        _address(url, "https://example.com/hook")
        return url


class ExportConfig(Input):
    otlp_url: str
    headers_env: str | None = Field(None, min_length=1)

    @field_validator("otlp_url")
    @classmethod
    def _is_logs_url(cls, url: str) -> str:
        """Events are log records, so they go to the receiver's path for logs."""
        parts = _address(url, "https://collector.example.com:4318")
        base = parts.path.rstrip("/").removesuffix("/v1/logs").removesuffix("/v1/traces")
        return parts._replace(path=f"{base}/v1/logs").geturl()


class CodeConfig(Input):
    """Where to load a metric's or calculator's code from. Other keys configure that code."""

    model_config = ConfigDict(extra="allow")

    source_file: str | None = None
    path: str | None = Field(None, description="A dotted import path.")
    class_name: str | None = None
    function_name: str | None = None


class MetricConfig(CodeConfig, PassCondition):
    model_config = ConfigDict(extra="allow")

    calculator: Annotated[str | CodeConfig, either("a name, or where its code is")] | None = None
    timeout_seconds: float = Field(30, gt=0, le=limits.TIMEOUT_SECONDS)
    processes: int = Field(4, ge=1, le=256)
    sandbox: bool = True
    read_paths: list[str] = Field(default_factory=list)

    @model_validator(mode="before")
    @classmethod
    def _from_short_form(cls, data: Any) -> Any:
        if not isinstance(data, str):
            return data
        return {"source_file" if data.endswith(".py") else "path": data}


class ConfigFile(Input):
    metrics: dict[Name, MetricConfig] = Field(default_factory=dict)
    metric_modules: list[str] = Field(default_factory=list)
    webhooks: dict[Name, WebhookConfig] = Field(default_factory=dict)
    export_grades: ExportConfig | None = None
    annotator_max_cost_usd: float = Field(5, ge=0)
    retention_days: float | None = Field(None, gt=0, le=36_500)
    annotator_max_calls: int = Field(2000, ge=0)
    judges: dict[Name, JudgeConfig] = Field(default_factory=dict)
    rubric_folders: list[str] = Field(default_factory=list)
    template_folders: list[str] = Field(default_factory=list)

    def resolve_paths(self, folder: Path) -> None:
        """Makes the paths absolute, taking relative ones from `folder`."""

        def at(name: str) -> str:
            return str(folder / Path(name).expanduser())

        calculators = [metric.calculator for metric in self.metrics.values()]
        for code in (*self.metrics.values(), *calculators):
            if isinstance(code, CodeConfig) and code.source_file:
                code.source_file = at(code.source_file)
        for metric in self.metrics.values():
            metric.read_paths[:] = map(at, metric.read_paths)
        self.metric_modules = [at(m) if m.endswith(".py") else m for m in self.metric_modules]
        self.rubric_folders = list(map(at, self.rubric_folders))
        self.template_folders = list(map(at, self.template_folders))

    def merged_with(self, other: Self) -> Self:
        """A copy in which `other`'s values win. Lists and dicts are merged."""
        merged = {}
        for name in other.model_fields_set:
            mine, theirs = getattr(self, name), getattr(other, name)
            if isinstance(mine, dict | list):
                theirs = mine | theirs if isinstance(mine, dict) else mine + theirs
            merged[name] = theirs
        return self.model_copy(update=merged)
