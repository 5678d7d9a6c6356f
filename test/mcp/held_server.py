"""The example's server, with two more tools that a test can hold in the middle of a call."""

import os
from urllib.request import urlopen

from content_server import READ_ONLY, from_command_line, serve

server, port = from_command_line()


def reach(point: str) -> str:
    urlopen(f"{os.environ['POINTS_URL']}/{point}").close()
    return f"Past {point}."


@server.tool(annotations=READ_ONLY)
def held_read() -> str:
    return reach("read")


@server.tool
def held_write() -> str:
    return reach("write")


serve(server, port)
