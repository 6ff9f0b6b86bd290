"""Notes to the agent: JSON datagrams on the socket that MUSTER_NOTES names."""

from __future__ import annotations

import os

_PATIENCE = 2.0  # Seconds, for an agent whose queue is full.
_path = ""
_sender: dict[str, int] = {}


def remember_worker() -> None:
    """Reads who this worker is, before the script can change its environment."""
    global _path
    _path = os.environ["MUSTER_NOTES"]
    _sender.update(rank=int(os.environ["RANK"]), generation=int(os.environ["MUSTER_GENERATION"]))


def send(kind: str, **fields: object) -> None:
    """Sends a note of this type. One that cannot be sent, or is over 128 KiB, is dropped."""
    import json
    import socket

    note = json.dumps({"type": kind, **_sender, "pid": os.getpid(), **fields}, ensure_ascii=False)
    try:
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.settimeout(_PATIENCE)
            channel.connect(_path)
            channel.send(note.encode(errors="replace"))
    except OSError:
        pass
