"""A TCP proxy on loopback that adds the latency of a link across a continent."""

import asyncio
import contextlib
import threading
import time
from concurrent.futures import Future

ROUND_TRIP_S = 0.05


async def carry(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    """Delivers each piece half a round trip late, without holding up the next."""
    pieces: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue()

    async def deliver() -> None:
        while (entry := await pieces.get())[1]:
            await asyncio.sleep(entry[0] - time.monotonic())
            sink.write(entry[1])
        sink.close()

    delivery = asyncio.create_task(deliver())
    with contextlib.suppress(ConnectionError):
        while piece := await source.read(1 << 20):
            pieces.put_nowait((time.monotonic() + ROUND_TRIP_S / 2, piece))
    pieces.put_nowait((0, b""))
    await delivery


async def relay(server_port: int, own_port: Future[int]) -> None:
    async def connect(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        await asyncio.sleep(ROUND_TRIP_S)  # TCP's handshake.
        from_server, to_server = await asyncio.open_connection("127.0.0.1", server_port)
        await asyncio.gather(carry(reader, to_server), carry(from_server, writer))

    listener = await asyncio.start_server(connect, "127.0.0.1", 0)
    own_port.set_result(listener.sockets[0].getsockname()[1])
    await listener.serve_forever()


def slow_link_to(url: str) -> str:
    """Starts a proxy for a server on loopback, and returns its URL. It ends with this process."""
    port: Future[int] = Future()
    link = relay(int(url.rpartition(":")[2]), port)
    threading.Thread(target=asyncio.run, args=[link], daemon=True).start()
    return f"grpc://127.0.0.1:{port.result()}"
