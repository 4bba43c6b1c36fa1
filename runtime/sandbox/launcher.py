"""The first program in the sandbox. It hands the gate a listening socket, and then becomes the command.

The socket belongs to the sandbox's network and is served from outside, so no part of the gate runs beside the command.
"""

import os
import signal
import socket
import sys


def main(channel: int, port: int, command: list[str]) -> int:
    with socket.socket(fileno=channel) as host, socket.create_server(("127.0.0.1", port), backlog=512) as listener:
        socket.send_fds(host, [b"."], [listener.fileno()])
        if not host.recv(1):
            return 126
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    try:
        os.execvp(command[0], command)
    except FileNotFoundError:
        hint = "--mount shows it a folder of the host"
        if " " in command[0] and len(command) == 1:
            hint = "write the command without quotes around it"
        print(f"error: {command[0]!r} is not in the sandbox; {hint}.", file=sys.stderr)
        return 127
    except OSError as error:
        is_script = os.path.isfile(command[0]) and not os.access(command[0], os.X_OK)
        hint = "; put its interpreter, such as python, before it" if is_script else ""
        print(f"error: {command[0]!r} cannot be run: {error.strerror}{hint}.", file=sys.stderr)
        return 126


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3:]))
