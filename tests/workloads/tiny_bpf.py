"""Loads and runs a socket filter, which is attached to nothing. Its time goes to a subprogram.

usage: tiny_bpf.py load NAME    prints the program's id, and keeps it until the input ends
       tiny_bpf.py run ID       runs that program, one whose id it asks for, and one of its own;
                                then prints a line and waits for the input to end
"""

import ctypes
import platform
import resource
import struct
import sys
import time

PROG_LOAD, TEST_RUN, GET_FD_BY_ID, GET_INFO, BTF_LOAD = 5, 10, 13, 15, 18
libc = ctypes.CDLL(None, use_errno=True)
buffers = []


def pointer(data):
    buffers.append(ctypes.create_string_buffer(data))
    return ctypes.addressof(buffers[-1])


def bpf(command, layout, *values):
    attr = struct.pack(layout, *values)
    result = libc.syscall({"x86_64": 321, "aarch64": 280}[platform.machine()], command,
                          ctypes.c_void_p(pointer(attr)), len(attr))
    if result < 0:
        raise OSError(ctypes.get_errno(), f"bpf command {command}")
    return result


def load(name):
    strings = f"\0int\0{name}\0{name}_with_a_long_inner_name\0".encode()
    integer, prototype, function = 1 << 24, 13 << 24, 12 << 24
    types = struct.pack("13I", 1, integer, 4, 32, 0, prototype, 1, 5, function, 2,
                        6 + len(name), function, 2)
    btf = struct.pack("HBB5I", 0xeb9f, 1, 0, 24, 0, len(types), len(types), len(strings))
    btf += types + strings
    call, leave, move, add = 0x85, 0x95, 0xb7, 0x07
    code = b"".join(struct.pack("BBhi", operation, registers, 0, value) for operation, registers, value
                    in [(call, 0x10, 1), (leave, 0, 0), (move, 0, 0), *[(add, 0, 1)] * 2000,
                        (leave, 0, 0)])
    return bpf(PROG_LOAD, "IIQQIIQII16sIIIIQI", 1, len(code) // 8, pointer(code), pointer(b"MIT"),
               0, 0, 0, 0, 0, name.encode(), 0, 0, bpf(BTF_LOAD, "QQI", pointer(btf), 0, len(btf)),
               8, pointer(struct.pack("4I", 0, 3, 2, 4)), 2)


def run(program):
    until = time.process_time() + 0.3
    while time.process_time() < until:
        bpf(TEST_RUN, "4I2Q2I", program, 0, 64, 0, pointer(bytes(64)), 0, 5000, 0)


# Before Linux 5.11, programs count as locked memory.
resource.setrlimit(resource.RLIMIT_MEMLOCK, (resource.RLIM_INFINITY,) * 2)
if sys.argv[1] == "load":
    bpf(GET_INFO, "IIQ", load(sys.argv[2]), 8, info := pointer(bytes(8)))
    print(ctypes.c_uint32.from_address(info + 4).value, flush=True)
else:
    for number in (input("which other?\n"), sys.argv[2]):
        run(bpf(GET_FD_BY_ID, "I", int(number)))
    run(load("own"))
    print(flush=True)
sys.stdin.read()
