"""Copies of the template that wait to be told which worker each is.

They can be made while the last workers are still ending. Until they have their orders they have a
parent of their own, below the template, where the sweep of those workers passes them by.
"""

from __future__ import annotations

import contextlib
import marshal
import os
import select
import socket
from array import array
from typing import NoReturn

from .channel import Order, Request, receive_with_descriptors


def _hold(release: int) -> NoReturn:
    """Ends when that pipe does. As `cat` it has no memory to give back first."""
    os.dup2(release, 0)
    with contextlib.suppress(OSError):
        os.execv("/bin/cat", ["cat"])
    os.read(0, 1)
    os._exit(0)


def await_order(line: socket.socket) -> tuple[Order, int]:
    """In a fork: its order and the gate. Ends the process if it is not wanted."""
    first, descriptors = receive_with_descriptors(line)
    if not first:
        os._exit(0)
    with line.makefile("rb") as rest:
        arguments, variables, cpus = marshal.loads(first + rest.read())
    return Order(arguments, variables, cpus, descriptors[:-1]), descriptors[-1]


class Forks:
    def __init__(self) -> None:
        self._lines: list[socket.socket] = []
        self._parent = 0
        self._release = -1
        self._pids = -1  # A pipe that tells them.

    def ready_for(self, count: int) -> bool:
        ended = select.poll()
        for line in self._lines:
            ended.register(line, select.POLLIN)
        return len(self._lines) == count and not ended.poll(0)

    def make(self, count: int) -> socket.socket | None:
        """Returns at once in the template, and with its line in each fork."""
        self.dismiss()
        pairs = [socket.socketpair() for _ in range(count)]
        self._lines, theirs = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
        self._pids, tell = os.pipe()
        released, self._release = os.pipe()
        self._parent = os.fork()
        own = None
        if self._parent == 0:
            self._close()
            with contextlib.suppress(OSError):
                for line in theirs:
                    pid = os.fork()
                    if pid == 0:
                        own = line
                        break
                    os.write(tell, b"%d " % pid)
        os.close(tell)
        for line in theirs:
            if line is not own:
                line.close()
        if self._parent == 0 and not own:
            _hold(released)
        os.close(released)
        return own

    def assign(self, request: Request) -> list[str]:
        """Hands out the orders, and returns the pids of the workers, who are orphans by then."""
        with open(self._pids, closefd=False) as pipe:
            pids = pipe.read().split()
        if len(pids) == len(request.orders):
            for line, order in zip(self._lines, request.orders):
                text = marshal.dumps((order.arguments, order.variables, order.cpus))
                rights = array("i", [*order.descriptors, request.gate])
                extras = [(socket.SOL_SOCKET, socket.SCM_RIGHTS, rights)]
                with contextlib.suppress(OSError):  # The agent will see that this one has died.
                    line.sendmsg([text[:1]], extras, socket.MSG_NOSIGNAL)
                    line.sendall(text[1:], socket.MSG_NOSIGNAL)
                    line.shutdown(socket.SHUT_WR)
            for line in self._lines:
                with contextlib.suppress(OSError):
                    line.recv(1)  # It hangs up once it has hold of its lifeline.
        self.dismiss()
        return pids

    def dismiss(self) -> None:
        if self._lines:
            self._close()
            with contextlib.suppress(ChildProcessError):
                os.waitpid(self._parent, 0)

    def _close(self) -> None:
        while self._lines:
            self._lines.pop().close()
        os.close(self._pids)
        os.close(self._release)
