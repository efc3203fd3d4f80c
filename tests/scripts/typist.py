"""Run a command at a terminal, type a line at its prompt, and print all that it showed.

Usage: typist.py PROMPT LINE COMMAND...
"""

import contextlib
import os
import pty
import signal
import sys

prompt, line, *command = sys.argv[1:]
pid, terminal = pty.fork()
if not pid:
    os.execv(command[0], command)
# If the prompt never comes, both sides would wait for ever.
signal.alarm(300)
shown, typed = b"", False
# A terminal whose program has ended gives an error, and not an empty read.
with contextlib.suppress(OSError):
    while more := os.read(terminal, 4096):
        shown += more
        if not typed and prompt.encode() in shown:
            typed = os.write(terminal, f"{line}\n".encode()) > 0
sys.stdout.buffer.write(shown)
sys.exit(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
