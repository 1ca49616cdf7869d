"""A writer that dies part-way, in a process of its own."""

import os
import signal
import sys
from dataclasses import replace
from itertools import count

from prognograph_core.bundles.decisions import Decision


def publish_promote_and_roll_back(store, name, last):
    """Die before the change to a file that has that number."""
    bundle, changes = replace(store.read("m"), fingerprints=store.fingerprints("m", "1")), count()

    def hook(event, arguments):
        is_change = event in ("os.rename", "os.mkdir") or (event == "open" and arguments[2] & os.O_WRONLY)
        if is_change and next(changes) == last:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(hook)
    version = store.publish(name, bundle)
    if (before := store.live_version(name)) != version:
        store.record(name, Decision(action="promoted", reason="a test", before=before, live=version))
        store.rollback(name)
