"""A stand-in for a kubelet's port-forward endpoint, behind a real API server.

A real kubelet would take over the host, so none runs in tests. Every pod's log is empty.

Usage: kubelet.py PORT FOLDER. The folder holds `ports.json`, which maps `NAMESPACE/POD:PORT` to
the loopback port of the app that plays that pod. Any other port refuses the connection. Each
port-forward is written to standard output.
"""

import asyncio
import base64
import contextlib
import hashlib
import json
import ssl
import subprocess
import sys
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

WEBSOCKET_GUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
BINARY, CLOSE = 2, 8
DATA_CHANNEL, ERROR_CHANNEL = b"\0", b"\1"


class Tunnel:
    """The server's end of a WebSocket."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader = reader
        self.writer = writer

    def accept(self, key: str) -> None:
        digest = hashlib.sha1((key + WEBSOCKET_GUID).encode(), usedforsecurity=False).digest()
        self.writer.write(
            b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
            b"Sec-WebSocket-Protocol: v4.channel.k8s.io\r\n"
            b"Sec-WebSocket-Accept: " + base64.b64encode(digest) + b"\r\n\r\n"
        )

    def send(self, payload: bytes, opcode: int = BINARY) -> None:
        size = len(payload)
        length = bytes([size]) if size < 126 else b"\x7e" + size.to_bytes(2, "big")
        self.writer.write(bytes([0x80 | opcode]) + length + payload)

    async def receive(self) -> bytes | None:
        """The next message without its channel, or None at the end."""
        first, second = await self.reader.readexactly(2)
        size = second & 0x7F
        if size >= 126:
            size = int.from_bytes(await self.reader.readexactly(2 if size == 126 else 8), "big")
        mask = await self.reader.readexactly(4)
        masked = await self.reader.readexactly(size)
        payload = bytes(byte ^ mask[index % 4] for index, byte in enumerate(masked))
        return None if first & 0x0F == CLOSE else payload[1:]


async def to_app(tunnel: Tunnel, app: asyncio.StreamWriter) -> None:
    with contextlib.suppress(asyncio.IncompleteReadError, OSError):
        while (data := await tunnel.receive()) is not None:
            app.write(data)
    app.close()


async def forward(tunnel: Tunnel, pod: str, port: int, folder: Path) -> None:
    print(f"{pod}:{port}", flush=True)
    for channel in (DATA_CHANNEL, ERROR_CHANNEL):
        tunnel.send(channel + port.to_bytes(2, "little"))
    local = json.loads((folder / "ports.json").read_text()).get(f"{pod}:{port}")
    try:
        if local is None:
            raise ConnectionRefusedError
        reader, writer = await asyncio.open_connection("127.0.0.1", local)
        sending = asyncio.create_task(to_app(tunnel, writer))
        while data := await reader.read(16384):
            tunnel.send(DATA_CHANNEL + data)
        sending.cancel()
        writer.close()
    except OSError as error:
        is_refused = isinstance(error, ConnectionRefusedError)
        reason = "connect: connection refused" if is_refused else "read: connection reset by peer"
        tunnel.send(ERROR_CHANNEL + f"error forwarding port {port} to {pod}: {reason}".encode())
    tunnel.send(b"", CLOSE)


async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, folder: Path) -> None:
    with contextlib.suppress(asyncio.IncompleteReadError, OSError), contextlib.closing(writer):
        request, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
        headers = {name.lower(): value for name, value in (line.split(": ", 1) for line in lines)}
        url = urlsplit(request.split(" ")[1])
        if url.path.startswith("/portForward/"):
            tunnel = Tunnel(reader, writer)
            tunnel.accept(headers["sec-websocket-key"])
            pod = url.path.removeprefix("/portForward/")
            await forward(tunnel, pod, int(parse_qs(url.query)["port"][0]), folder)
        else:
            writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
        await writer.drain()


async def main(port: int, folder: Path) -> None:
    pem = folder / "kubelet.pem"
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", str(pem)]
    request = ["openssl", "req", "-x509", "-subj", "/CN=kubelet", *key, "-out", str(pem)]
    subprocess.run(request, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem)
    server = await asyncio.start_server(
        lambda reader, writer: serve(reader, writer, folder),
        host="127.0.0.1",
        port=port,
        ssl=tls,
        backlog=1024,
    )
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]), Path(sys.argv[2])))
