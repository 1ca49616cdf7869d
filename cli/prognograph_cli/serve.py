"""`prognograph serve`"""

import gc
import os
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from prognograph_cli.options import DEFAULT_STORE, JsonOption, StoreOption
from prognograph_cli.output import print_json, say

if TYPE_CHECKING:
    from prognograph_server.server import Server

# Not plain PROGNOGRAPH: Kubernetes sets PROGNOGRAPH_PORT itself, for a service of that name.
SETTINGS = {"auto_envvar_prefix": "PROGNOGRAPH_SERVE"}


def _port(text: str) -> Any:
    return typer.Option(min=0, max=65535, help=f"{text} 0 takes any free port.")


def _file(text: str) -> Any:
    return typer.Option(metavar="FILE", help=text)


def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, _port("For gRPC.")] = 50051,
    http_port: Annotated[int | None, _port("For JSON over HTTP, which is otherwise off.")] = None,
    metrics_port: Annotated[int, _port("For Prometheus.")] = 9464,
    metrics_host: Annotated[
        str | None,
        typer.Option(
            help="For Prometheus, with no sign-in. By default loopback, or with --insecure the host."
        ),
    ] = None,
    health_port: Annotated[int | None, _port("For health checks alone, with no TLS.")] = None,
    tls_cert: Annotated[Path | None, _file("The server's certificate chain, in PEM.")] = None,
    tls_key: Annotated[Path | None, _file("Its private key.")] = None,
    client_ca: Annotated[Path | None, _file("Require a client certificate from this authority.")] = None,
    token_file: Annotated[Path | None, _file("Require one of these bearer tokens, one on each line.")] = None,
    insecure: Annotated[
        bool, typer.Option("--insecure", help="Allow a host other than loopback, with no TLS or sign-in.")
    ] = False,
    device: Annotated[
        Literal["cpu", "cuda"], typer.Option(help="`cuda` needs the server-gpu extra.")
    ] = "cpu",
    workers: Annotated[int, typer.Option(min=1, max=64, help="Threads for large requests.")] = 2,
    max_queue: Annotated[int, typer.Option(min=1, help="Large requests waiting or running.")] = 256,
    max_streams: Annotated[int, typer.Option(min=0, help="Open streams.")] = 256,
    idle_time: Annotated[float, typer.Option(min=1, help="Seconds before a silent stream is ended.")] = 300,
    connection_age: Annotated[
        float, typer.Option(min=1, max=1e6, help="Seconds before callers are asked to reconnect.")
    ] = 120,
    drain_delay: Annotated[
        float, typer.Option(min=0, help="Seconds to go on serving after SIGTERM, while not ready.")
    ] = 0,
    refresh_time: Annotated[
        float, typer.Option(min=0.01, max=60, help="Seconds between looks at the store.")
    ] = 1,
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Serve the live version of every model in the store, until Ctrl-C or SIGTERM."""
    import uvloop

    from prognograph_core.store import Store
    from prognograph_server.logs import log_to_stderr
    from prognograph_server.server import Server
    from prognograph_server.settings import ServerSettings

    log_to_stderr()
    settings = ServerSettings(
        host,
        port,
        metrics_port,
        device,
        insecure,
        tls_cert,
        tls_key,
        client_ca,
        token_file,
        metrics_host,
        health_port,
        workers,
        max_queue,
        max_streams,
        idle_time,
        connection_age,
        drain_delay,
        refresh_time,
        http_port,
    )
    # As a container's first process it would ignore SIGTERM, while it waits for a stalled store to start.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    uvloop.run(_until_signalled(Server(Store(store), settings), as_json))


async def _until_signalled(server: Server, as_json: bool) -> None:
    import asyncio

    gc.freeze()
    gc.set_threshold(700)  # Python's own, now that the imports are done
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with server:
        if as_json:
            names = ("address", "http_url", "metrics_url", "health_address")
            print_json({name: getattr(server, name) for name in names})
        else:
            http = f", HTTP on {server.http_url}" if server.http_url else ""
            say(f"Serving gRPC on {server.address}{http} and metrics on {server.metrics_url}")
        await stop.wait()
    # A thread may be stuck in a read of the store, and Python would wait for it.
    sys.stdout.flush()
    os._exit(0)
