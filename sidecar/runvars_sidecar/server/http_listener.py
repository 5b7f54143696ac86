"""Opening the HTTP door at --http-listen."""

import contextlib
import ssl

from runvars_sidecar.model.errors import StartupError
from runvars_sidecar.server import listeners
from runvars_sidecar.server.settings import Settings
from runvars_sidecar.server.tls_files import TlsFiles
from runvars_sidecar.service.dispatcher import Dispatcher
from runvars_sidecar.service.doors.access import Tokens
from runvars_sidecar.service.doors.http.connections import HttpServer
from runvars_sidecar.service.doors.http.door import HttpDoor
from runvars_sidecar.service.doors.streaming import StreamingDoor


async def listen(
    settings: Settings, dispatcher: Dispatcher, streaming: StreamingDoor, tokens: Tokens
) -> tuple[HttpServer, str]:
    """The running server, and its address with the port that was chosen."""
    host, port = listeners.host_and_port(settings.http_listen, "--http-listen")
    listeners.check_guarded(settings.http_listen, host, settings)
    door = HttpDoor(dispatcher, streaming, tokens)
    server = HttpServer(door.serve, 2 * settings.limits.max_streams, dispatcher.runtime.budget.replies)
    files = listeners.tls_files(settings)
    try:
        tls = _rotating_tls(files) if files else None
        port = await server.listen(host, port, tls)
    except OSError as error:
        raise StartupError(f"Cannot serve --http-listen {settings.http_listen}: {error.strerror}.") from None
    return server, f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _rotating_tls(files: TlsFiles) -> ssl.SSLContext:
    """A context that hands each handshake to one made from the files as they are now."""

    loaded, newest, first = files.contents(), files.context(), files.context()

    def choose(connection: ssl.SSLSocket | ssl.SSLObject, *_: object) -> None:
        nonlocal loaded, newest
        with contextlib.suppress(OSError):  # In the middle of a rotation; the last files stay in use.
            if (now := files.contents()) != loaded:
                loaded, newest = now, files.context()
        connection.context = newest

    first.sni_callback = choose
    return first
