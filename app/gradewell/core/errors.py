"""Errors that a caller or an operator can act on."""


class GradewellError(Exception):
    """An error with a stable `code`, and the `field` at fault where there is one."""

    code = "error"

    def __init__(self, message: str, *, code: str | None = None, field: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.field = field
        if code is not None:
            self.code = code


class Invalid(GradewellError):
    code = "invalid_request"


class LimitExceeded(Invalid):
    code = "limit_exceeded"


class InvalidRubric(Invalid):
    code = "invalid_rubric"


class InvalidTemplate(Invalid):
    code = "invalid_template"


class NotFound(GradewellError):
    code = "not_found"


class Conflict(GradewellError):
    code = "conflict"


class Unauthorized(GradewellError):
    code = "unauthorized"


class Forbidden(GradewellError):
    code = "forbidden"


class Unavailable(GradewellError):
    code = "database_unavailable"


class ConfigError(GradewellError):
    """Something that the operator must fix. The message says where, what and how."""

    code = "bad_configuration"
