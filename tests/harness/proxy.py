"""A TCP proxy on loopback that loses, delays or cuts what passes, for either hop: client to sidecar, or on to Redis."""

import contextlib
import socket
import threading

from tests.harness.processes import free_port


class _Link:
    """One connection through the proxy."""

    def __init__(self, client, server):
        self.client, self.server = client, server
        self.losing = set()  # The sockets whose bytes go nowhere.
        self.cut_on_reply = False

    def cut(self):
        for end in (self.client, self.server):
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


class Proxy:
    """Forwards `address` to `target`, a HOST:PORT that may be changed. Faults hit the connections that are open now.

    While `refusing` is set, new connections are closed at once. `connections` counts those that were let through,
    and `lost_bytes` what was thrown away, so that a test can tell that its fault struck.
    """

    def __init__(self, target):
        self.target = target
        self.refusing = False
        self.connections = 0
        self.lost_bytes = 0
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self._listener = socket.create_server(("127.0.0.1", self.port), backlog=1024)
        self._links = set()
        self._flowing = threading.Event()
        self._flowing.set()
        self._closed = False
        self._trigger = None
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def lose_replies(self):
        """Let requests through, and throw away all that comes back. Follow it with `cut`."""
        for link in list(self._links):
            link.losing.add(link.server)

    def lose_requests(self):
        """Throw away all that clients send. Follow it with `cut`."""
        for link in list(self._links):
            link.losing.add(link.client)

    @contextlib.contextmanager
    def losing_replies_after(self, text):
        """Throw away all that comes back on a connection once a request has had this text in it. Cut it at the end."""
        self._trigger = text
        try:
            yield
        finally:
            self._trigger = None
            self.cut()

    def cut_at_next_reply(self):
        """Cut each connection when its server next sends, in place of delivering that."""
        for link in list(self._links):
            link.cut_on_reply = True

    def cut(self):
        """Break every connection."""
        for link in list(self._links):
            link.cut()

    @contextlib.contextmanager
    def stalled(self):
        """Hold back both directions of all connections, new ones too, and deliver everything afterwards."""
        self._flowing.clear()
        try:
            yield
        finally:
            self._flowing.set()

    def translators(self):
        """For a new connection, the functions that its requests' bytes and its replies' bytes pass through."""
        return bytes, bytes

    def close(self):
        self._closed = True
        socket.create_connection(("127.0.0.1", self.port)).close()  # Closing a listener does not wake its thread.
        self._acceptor.join()
        self._listener.close()
        self.cut()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def _accept(self):
        while not self._closed:
            client, _ = self._listener.accept()
            if self.refusing or self._closed:
                client.close()
            else:
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client):
        host, _, port = self.target.rpartition(":")
        with client, contextlib.suppress(OSError), socket.create_connection((host, int(port))) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            link = _Link(client, server)
            self._links.add(link)
            if self.refusing:  # It was accepted just before that began, and a `cut` since then has missed it.
                link.cut()
            self.connections += 1
            of_requests, of_replies = self.translators()
            replies = threading.Thread(target=self._pump, args=(link, server, client, of_replies), daemon=True)
            replies.start()
            self._pump(link, client, server, of_requests)
            replies.join()
            self._links.discard(link)

    def _pump(self, link, source, sink, translate):
        with contextlib.suppress(OSError):
            while chunk := source.recv(1 << 16):
                self._flowing.wait()
                if source is link.client and (trigger := self._trigger) and trigger in chunk:
                    link.losing.add(link.server)
                if source is link.server and link.cut_on_reply:
                    self.lost_bytes += len(chunk)
                    break
                if source in link.losing:
                    self.lost_bytes += len(chunk)
                else:
                    sink.sendall(translate(chunk))
        link.cut()
