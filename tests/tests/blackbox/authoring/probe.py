"""Tries the part of WASI that the Pod's name asks for, and reports what it saw."""

import os
import socket
import sys
import time
from dataclasses import dataclass

from stile_policy import Policy, Review

calls = 0


@dataclass
class Settings:
    pass


def attempt(action: str) -> object:
    global calls
    calls += 1
    match action:
        case "print":
            print("said on stdout", flush=True)
            print("said on stderr", file=sys.stderr, flush=True)
        case "clock":
            return time.time() > 1e9
        case "random":
            return os.urandom(16).hex()
        case "sleep":
            time.sleep(3600)
        case "file":
            return os.listdir("/")
        case "socket":
            return socket.socket()
    return calls


def validate(settings: Settings, review: Review) -> None:
    name = review.pod().metadata.get("name")
    review.violation("saw", name, f"saw {attempt(name.string() or '')}.")


policy = Policy(name="probe", version="0.1.0", settings=Settings, rules={"saw": "Always"}, validate=validate)
