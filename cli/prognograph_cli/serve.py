"""`prognograph serve`"""

import logging
import signal
import threading
from typing import Annotated, Literal

import typer

from prognograph_cli.options import DEFAULT_STORE, JsonOption, StoreOption
from prognograph_cli.output import print_json, say


def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="For gRPC. 0 takes any free port.")] = 50051,
    metrics_port: Annotated[
        int, typer.Option(min=0, max=65535, help="For Prometheus. 0 takes any free port.")
    ] = 9464,
    device: Annotated[
        Literal["cpu", "cuda"], typer.Option(help="`cuda` needs the server-gpu extra.")
    ] = "cpu",
    insecure: Annotated[
        bool, typer.Option("--insecure", help="Allow a host other than loopback, with no TLS or sign-in.")
    ] = False,
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Serve the live version of every model in the store, until Ctrl-C or SIGTERM."""
    from prognograph_core.store import Store
    from prognograph_server.server import Server, ServerSettings

    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        # From another thread, since the handler may interrupt this one while it holds the event's lock.
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    with Server(Store(store), ServerSettings(host, port, metrics_port, device, insecure)) as server:
        if as_json:
            print_json({"address": server.address, "metrics_url": server.metrics_url})
        else:
            say(f"Serving gRPC on {server.address} and metrics on {server.metrics_url}")
        server.follow_store(until=stop)
