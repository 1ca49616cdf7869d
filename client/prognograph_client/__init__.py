"""The Python client of a Prognograph server."""

from prognograph_client.async_client import AsyncClient
from prognograph_client.client import Client
from prognograph_client.connection import Tls
from prognograph_client.errors import (
    DeadlineExceededError,
    InvalidInputError,
    LimitExceededError,
    ModelNotFoundError,
    PrognographError,
    ServerUnavailableError,
    UnauthenticatedError,
)
from prognograph_client.replies import ModelDescription, ModelSummary
from prognograph_core.predictions import Predictions

__all__ = [
    "AsyncClient",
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
    "Tls",
    "UnauthenticatedError",
]
