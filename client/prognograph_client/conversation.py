"""A stream of patients and its replies, for the blocking and the asyncio client alike."""

from collections import deque

from prognograph.v1 import prognograph_pb2 as pb
from prognograph_client.columns import ModelColumns
from prognograph_client.errors import InvalidInputError, PrognographError, stream_error
from prognograph_client.replies import row_predictions
from prognograph_client.requests import Asked, Row, stream_request
from prognograph_core.scoring.predictions import Predictions


class Conversation:
    def __init__(self, asked: Asked, columns: ModelColumns, return_errors: bool) -> None:
        self._asked = asked
        self._columns = columns
        self._return_errors = return_errors
        self._refusals: deque[InvalidInputError | None] = deque()  # one for each message under way

    def request(self, row: Row) -> pb.PredictStreamRequest:
        """A row that is refused here goes as an empty one, so that its error comes in its turn."""
        try:
            row = self._columns.of_row(row)
            self._refusals.append(None)
        except InvalidInputError as error:
            row = {}
            self._refusals.append(error)
        return stream_request(self._asked, row)

    def result(self, reply: pb.PredictStreamResponse) -> Predictions | PrognographError:
        refusal = self._refusals.popleft()
        if not reply.HasField("error"):
            return row_predictions(reply.response, self._asked.horizons)
        error = refusal or stream_error(reply.error.code, reply.error.message)
        if self._return_errors:
            return error
        raise error
