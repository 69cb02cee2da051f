"""Finds the processes of a server on this machine, so that its CPU and memory can be sampled."""

import ipaddress
import os
import socket
from pathlib import PurePath

import psutil

from agentsim.engines.hardware import with_descendants
from agentsim.scenarios.endpoints import Address


def is_this_machine(address: Address) -> bool:
    if address.scheme == "unix" or address.host in ("localhost", socket.gethostname().lower()):
        return True
    try:
        host = ipaddress.ip_address(address.host)
    except ValueError:
        return False
    own = {bound.address for interface in psutil.net_if_addrs().values() for bound in interface}
    return host.is_loopback or host.is_unspecified or str(host) in own


def find_server(process: int | str, port: int | None) -> list[psutil.Process]:
    """Finds the process with that id or name, and its descendants. Empty if there is none.

    Of several with one name, such as two llama-servers, it is the one that listens on the port.
    """
    running = list(psutil.process_iter(["name", "cmdline"]))
    if isinstance(process, int):
        roots = [found for found in running if found.pid == process]
    else:
        named = [found for found in running if found.pid != os.getpid() and _is_named(found, process)]
        roots = [found for found in named if _listens(found, port)] or named
    family = with_descendants(root.pid for root in roots)
    return [found for found in running if found.pid in family]


def _is_named(process: psutil.Process, name: str) -> bool:
    own, command = process.info["name"], process.info["cmdline"] or []
    # An interpreter goes by its script or module too: `python vllm serve`, `python -m wyoming_piper`.
    interpreted = bool(command) and PurePath(command[0]).name.lower().startswith("python")
    words = [word for word in command if not word.startswith("-")][: 2 if interpreted else 1]
    return name == own or name in (PurePath(word).name for word in words)


def _listens(process: psutil.Process, port: int | None) -> bool:
    try:
        sockets = process.net_connections("tcp")
    except psutil.Error:
        return False
    return any(sock.status == psutil.CONN_LISTEN and sock.laddr.port == port for sock in sockets)
