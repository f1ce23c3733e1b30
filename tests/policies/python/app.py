"""A policy that takes the tool's name as an order, and denies the call with what came of it."""

import os
import random
import socket
import time

from wit_world import exports
from wit_world.exports.calls import Verdict_Allow, Verdict_Deny
from wit_world.imports import host


def connect(argument):
    socket.socket().connect(("127.0.0.1", int(argument)))


def fail(_):
    raise ValueError("the snake gave up")


ORDERS = {
    "read": lambda path: open(path).read(),
    "write": lambda path: open(path, "w").write("x"),
    "connect": connect,
    "variables": lambda _: dict(os.environ),
    "sleep": lambda _: time.sleep(3600),
    "clock": lambda _: time.gmtime().tm_year > 2000 and len(os.urandom(8)) == 8 and random.random() < 1,
    "print": lambda text: print(text, flush=True),
    "flood": lambda _: print("x" * 100_000, flush=True),
    "agent": lambda _: host.fact("agent"),
    "fail": fail,
}


class Setup(exports.Setup):
    def configure(self, settings):
        pass


class Calls(exports.Calls):
    def check(self, tool, arguments):
        if tool not in ORDERS:
            return Verdict_Allow()
        try:
            return Verdict_Deny(repr(ORDERS[tool](arguments.split('"')[3])))
        except OSError as error:
            return Verdict_Deny(type(error).__name__)
