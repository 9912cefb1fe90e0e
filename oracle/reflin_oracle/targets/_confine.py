"""Runs a command that the system lets write only in some folders, whatever its language.

On Linux this file is the launcher, and uses the kernel's Landlock.
"""

import ctypes
import json
import os
import struct
import sys

CREATE_RULES, ADD_RULE, RESTRICT_SELF = 444, 445, 446  # Landlock's system calls
READS = 0b1101  # the rights to run, read and list, which stay free
NO_NEW_PRIVILEGES = 38
SANDBOX = "/usr/bin/sandbox-exec"  # of macOS


def launcher(folders: list[str]) -> list[str]:
    """What goes before the command. It is empty on a system that cannot confine one."""
    if sys.platform == "darwin" and os.path.exists(SANDBOX):
        places = " ".join(f"(subpath {json.dumps(x, ensure_ascii=False)})" for x in folders)
        profile = f"(version 1) (allow default) (deny file-write*) (allow file-write* {places})"
        return [SANDBOX, "-p", profile]
    if sys.platform == "linux" and _version() > 0:
        return [sys.executable, "-I", "-S", __file__, json.dumps(folders)]
    return []


def _version() -> int:
    return int(ctypes.CDLL(None).syscall(CREATE_RULES, None, 0, 1))


if __name__ == "__main__":
    system = ctypes.CDLL(None)
    writes = 2 ** min(12 + _version(), 15) - 1 - READS  # later versions know of more
    rules = system.syscall(CREATE_RULES, struct.pack("Q", writes), 8, 0)
    for folder in json.loads(sys.argv[1]):
        system.syscall(ADD_RULE, rules, 1, struct.pack("=Qi", writes, os.open(folder, 0)), 0)
    if system.prctl(NO_NEW_PRIVILEGES, 1, 0, 0, 0) or system.syscall(RESTRICT_SELF, rules, 0):
        sys.exit("reflin could not keep the code that it checks from changing files")
    os.execvp(sys.argv[2], sys.argv[2:])
