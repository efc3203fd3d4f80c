"""Become a program, under caps on its memory and time: capped.py MIB SECONDS PROGRAM [ARGUMENT...]

The program keeps this process's id, so a test can signal it, which it couldn't under `timeout`.
"""

import os
import resource
import signal
import sys

mebibytes, seconds = int(sys.argv[1]), int(sys.argv[2])
# Wasmtime reserves terabytes of address space, so only what is writable can be capped.
resource.setrlimit(resource.RLIMIT_DATA, (mebibytes << 20, mebibytes << 20))
resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds + 1))
# Python ignores these, and the program would inherit that.
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
# An alarm outlasts `exec`.
signal.alarm(seconds)
os.execv(sys.argv[3], sys.argv[3:])
