"""A stand-in for a node behind a real API server: its kubelet's port-forwards, and its pods.

A real kubelet would take over the host, so only the suite `node` has one.
Every pod's log is empty.

Usage: kubelet.py FOLDER. It listens on the folder's `egress.sock` as the API server's egress proxy,
so that no pod's address is ever dialled. The folder's `ports.json` gives the loopback port of the
app that plays a pod, by `NAMESPACE/POD:PORT` for a port-forward and by `ADDRESS:PORT` for
`pods/proxy`. Any other port refuses the connection. Each port-forward is written to standard output.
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
KUBELET = "127.0.0.1:10250"
CONNECTED = b"HTTP/1.1 200 OK\r\n\r\n"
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


async def connect(place: str, folder: Path) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    port = json.loads((folder / "ports.json").read_text()).get(place)
    if port is None:
        raise ConnectionRefusedError
    return await asyncio.open_connection("127.0.0.1", port)


async def to_app(tunnel: Tunnel, app: asyncio.StreamWriter) -> None:
    with contextlib.suppress(asyncio.IncompleteReadError, OSError):
        while (data := await tunnel.receive()) is not None:
            app.write(data)
    app.close()


async def forward(tunnel: Tunnel, pod: str, port: int, folder: Path) -> None:
    print(f"{pod}:{port}", flush=True)
    for channel in (DATA_CHANNEL, ERROR_CHANNEL):
        tunnel.send(channel + port.to_bytes(2, "little"))
    try:
        reader, writer = await connect(f"{pod}:{port}", folder)
        sending = asyncio.create_task(to_app(tunnel, writer))
        while data := await reader.read(16384):
            tunnel.send(DATA_CHANNEL + data)
        # containerd ends the stream only a second after the app has closed.
        await asyncio.wait([sending], timeout=1)
        sending.cancel()
        writer.close()
    except OSError as error:
        is_refused = isinstance(error, ConnectionRefusedError)
        reason = "connect: connection refused" if is_refused else "read: connection reset by peer"
        tunnel.send(ERROR_CHANNEL + f"error forwarding port {port} to {pod}: {reason}".encode())
    tunnel.send(b"", CLOSE)


async def serve_kubelet(
    reader: asyncio.StreamReader, writer: asyncio.StreamWriter, folder: Path
) -> None:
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


async def copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.suppress(OSError), contextlib.closing(writer):
        while data := await reader.read(16384):
            writer.write(data)


async def serve_pod(
    reader: asyncio.StreamReader, writer: asyncio.StreamWriter, place: str, folder: Path
) -> None:
    try:
        app_reader, app_writer = await connect(place, folder)
    except ConnectionRefusedError:
        writer.write(f"HTTP/1.1 503 dial tcp {place}: connect: connection refused\r\n\r\n".encode())
        return
    writer.write(CONNECTED)
    await asyncio.gather(copy(reader, app_writer), copy(app_reader, writer))


async def main(folder: Path) -> None:
    pem = folder / "kubelet.pem"
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", str(pem)]
    request = ["openssl", "req", "-x509", "-subj", "/CN=kubelet", *key, "-out", str(pem)]
    subprocess.run(request, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem)

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.suppress(asyncio.IncompleteReadError, OSError), contextlib.closing(writer):
            place = (await reader.readuntil(b"\r\n\r\n")).decode().split(" ")[1]
            if place == KUBELET:
                writer.write(CONNECTED)
                await writer.start_tls(tls)
                await serve_kubelet(reader, writer, folder)
            else:
                await serve_pod(reader, writer, place, folder)
            await writer.drain()

    server = await asyncio.start_unix_server(serve, folder / "egress.sock", backlog=1024)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1])))
