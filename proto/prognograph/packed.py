"""Put an array into a repeated field without making a Python object of each value."""

import numpy as np
from google.protobuf.message import Message
from google.protobuf.wrappers_pb2 import BytesValue

_LENGTH_DELIMITED = 2


def extend_fixed(message: Message, field: str, values: np.ndarray, dtype: str = "<f8") -> None:
    """For booleans or a fixed width, in a field numbered under 16. On the wire: a tag, then the bytes."""
    if len(values):
        tag = message.DESCRIPTOR.fields_by_name[field].number << 3 | _LENGTH_DELIMITED
        framed = BytesValue(value=values.astype(dtype, copy=False).tobytes()).SerializeToString()
        message.MergeFromString(bytes([tag]) + framed[1:])
