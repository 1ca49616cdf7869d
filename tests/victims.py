"""What the kill tests run in other processes. It must not import gRPC, which can hang a fork."""

import os
import signal
import sys
from dataclasses import replace
from itertools import count

from patients import shorten_training
from prognograph_cli.main import app
from prognograph_core.bundles.decisions import Decision
from prognograph_trainer.retraining import policy


def command(arguments):
    """With little training, so that more of the kills fall where files are written."""
    shorten_training()
    policy.choose = lambda *_: policy.Choice("recalibrated", "it is the quicker to make")
    app(arguments)


def promote_but_die(store, last):
    """Publish, promote and roll back, but die before the file operation of that number."""
    bundle, operations = replace(store.read("m"), fingerprints=store.fingerprints("m", "1")), count()

    def hook(event, arguments):
        if (event == "open" or event.startswith("os.")) and event != "os.kill" and next(operations) == last:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(hook)
    before, version = store.live_version("m"), store.publish("m", bundle)
    store.record("m", Decision(action="promoted", reason="a test", before=before, live=version))
    store.rollback("m")
