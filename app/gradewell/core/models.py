"""The base class of Gradewell's pydantic models."""

from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

if TYPE_CHECKING:
    from pydantic._internal._model_construction import ModelMetaclass
else:
    ModelMetaclass = type(BaseModel)


class _Deferring(ModelMetaclass):
    def __new__(cls, *parts: Any, **config: Any) -> Any:
        model: Any = super().__new__(cls, *parts, **config, defer_build=True)
        # Left on, it would defer FastAPI's adapters too, which then warn at their first use.
        model.model_config["defer_build"] = False
        return model


class Model(BaseModel, metaclass=_Deferring):
    """Builds its validator on first use. A program needs few, and all would slow its import."""
