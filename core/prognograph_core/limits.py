"""What one request may hold. The server enforces these, and the client cuts its batches to fit."""

MAX_REQUEST_BYTES = 32 * 2**20
MAX_ROW_BYTES = 2**20  # of any request but a batch
MAX_BATCH_ROWS = 100_000
MAX_COLUMNS = 10_000
MAX_EXPLAINED_CELLS = 10_000  # rows × predictors
MAX_FILLED_CELLS = 10_000  # rows × predictors
MAX_SENT_SAMPLE_CELLS = 500_000
