"""What a user can choose about the back end."""

from dataclasses import dataclass

from edge_sa.bundle import PRECISIONS
from edge_sa.errors import InputError

BACKENDS = ("auto", "onnxruntime", "tensorrt")


@dataclass(frozen=True)
class EngineSettings:
    """The `[engine]` table of the configuration."""

    backend: str = "auto"
    precision: str = "fp16"

    def __post_init__(self) -> None:
        for key, choices in (("backend", BACKENDS), ("precision", PRECISIONS)):
            if (value := getattr(self, key)) not in choices:
                raise InputError(f"engine.{key}: {value!r} is not one of {', '.join(choices)}")
