"""What the kill tests run in other processes. It must not import gRPC, which can hang a fork."""

from patients import shorten_training
from prognograph_cli.main import app
from prognograph_trainer.retraining import policy


def command(arguments):
    """With little training, so that more of the kills fall where files are written."""
    shorten_training()
    policy.choose = lambda *_: policy.Choice("recalibrated", "it is the quicker to make")
    app(arguments)
