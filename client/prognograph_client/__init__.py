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
from prognograph_core.scoring.predictions import Predictions
from prognograph_core.whatif.questions import Between, Question

__all__ = [
    "AsyncClient",
    "Between",
    "Client",
    "DeadlineExceededError",
    "InvalidInputError",
    "LimitExceededError",
    "ModelDescription",
    "ModelNotFoundError",
    "ModelSummary",
    "Predictions",
    "PrognographError",
    "Question",
    "ServerUnavailableError",
    "Tls",
    "UnauthenticatedError",
]
