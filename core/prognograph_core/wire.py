"""What client and server agree on: addresses, and the most that one request may hold."""

import ipaddress

MAX_REQUEST_BYTES = 32 * 2**20
MAX_ROW_BYTES = 2**20  # of any request but a batch
MAX_BATCH_ROWS = 100_000
MAX_COLUMNS = 10_000
MAX_EXPLAINED_CELLS = 10_000  # rows × predictors
MAX_FILLED_CELLS = 10_000  # rows × predictors
MAX_SENT_RISKS = 2_000_000  # rows × horizons × causes
MAX_SENT_SAMPLE_CELLS = 500_000


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def address_of(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
