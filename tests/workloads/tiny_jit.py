"""A runtime for tests on x86-64: runs its argument as Python, with the functions below.

Its only machine code is a function that calls getppid, which it puts in numbered slots.
"""

import ctypes
import mmap
import os
import struct
import sys
import time

CODE = bytes.fromhex("55 4889e5 ffd7 5d c3")  # push %rbp; mov %rsp,%rbp; call *%rdi; pop %rbp; ret
SLOT = 64
LOAD, MOVE, DEBUG_INFO = 0, 1, 2

getppid = ctypes.cast(ctypes.CDLL(None).getppid, ctypes.c_void_p)
memory = dump_file = None
kept = []


def allocate(fd=-1):
    global memory
    if fd >= 0:
        os.ftruncate(fd, mmap.PAGESIZE)
    memory = mmap.mmap(fd, mmap.PAGESIZE, mmap.MAP_SHARED if fd >= 0 else mmap.MAP_PRIVATE,
                       mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
    memory[:] = CODE.ljust(SLOT, b"\0") * (mmap.PAGESIZE // SLOT)


def address(slot):
    return ctypes.addressof(ctypes.c_char.from_buffer(memory)) + slot * SLOT


def call(slot, times):
    for _ in range(times):
        ctypes.CFUNCTYPE(None, ctypes.c_void_p)(address(slot))(getppid)


def write_map(text, mode="a"):
    path = f"/tmp/perf-{os.getpid()}.map"
    print(path, flush=True)
    with open(path, mode) as file:
        file.write(text)


def line(slot, name):
    return f"{address(slot):x} {len(CODE):x} {name}\n"


def pause():
    """Long enough for the coarse clock of files to move on."""
    time.sleep(0.05)


def wait_for_test():
    print("waiting", flush=True)
    sys.stdin.readline()


def open_dump(flags=0):
    """Its records stay in a buffer until flush()."""
    global dump_file
    dump_file = open(f"jit-{os.getpid()}.dump", "w+b", buffering=1 << 20)
    dump_file.write(struct.pack("6I2Q", 0x4a695444, 1, 40, 62, 0, os.getpid(), 0, flags))
    flush()
    kept.append(mmap.mmap(dump_file.fileno(), 40, mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_EXEC))


def flush():
    dump_file.flush()


def add_record(kind, body):
    dump_file.write(struct.pack("IIQ", kind, 16 + len(body), time.monotonic_ns()) + body)


def load(slot, name, index=0, lines=()):
    """lines is like [(offset, "file", line), ...]."""
    at = address(slot)
    if lines:
        add_record(DEBUG_INFO, struct.pack("QQ", at, len(lines)) + b"".join(
            struct.pack("QII", at + offset, number, 0) + file.encode("latin-1") + b"\0"
            for offset, file, number in lines))
    add_record(LOAD, struct.pack("II4Q", os.getpid(), 0, at, at, len(CODE), index)
               + name.encode() + b"\0" + CODE)


def move(old, new, index):
    add_record(MOVE, struct.pack("II5Q", os.getpid(), 0, address(new), address(old), address(new),
                                 len(CODE), index))


allocate()
exec(sys.argv[1])
if dump_file:
    flush()
