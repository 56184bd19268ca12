"""Messages and bulk data between the tuner and its own worker, over a private socket pair."""

import contextlib
import pickle
import socket
from typing import Any

_HEADER_BYTES = 8


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        with contextlib.suppress(OSError):  # macOS refuses more than its limit
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 2 << 20)

    def send(self, message: object) -> None:
        body = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
        self.connection.sendall(len(body).to_bytes(_HEADER_BYTES) + body)

    def receive(self) -> Any:
        self.fill(header := bytearray(_HEADER_BYTES))
        self.fill(body := bytearray(int.from_bytes(header)))
        return pickle.loads(body)

    def fill(self, buffer: Any) -> None:
        view = memoryview(buffer)
        while len(view):
            if not (count := self.connection.recv_into(view)):
                raise EOFError
            view = view[count:]
