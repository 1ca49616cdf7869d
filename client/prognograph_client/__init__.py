"""The Python client of a Prognograph server."""

from prognograph_client.client import Client, ModelDescription, ModelSummary
from prognograph_client.errors import (
    DeadlineExceededError,
    InvalidInputError,
    LimitExceededError,
    ModelNotFoundError,
    PrognographError,
    ServerUnavailableError,
)
from prognograph_core.predictions import Predictions

__all__ = [
    "Client",
    "DeadlineExceededError",
    "InvalidInputError",
    "LimitExceededError",
    "ModelDescription",
    "ModelNotFoundError",
    "ModelSummary",
    "Predictions",
    "PrognographError",
    "ServerUnavailableError",
]
