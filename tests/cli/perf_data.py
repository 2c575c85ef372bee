"""Makes up perf.data files in either byte order, and takes tpprof's own apart.

It shares nothing with the C code: it follows perf's layout and docs/format.md.
"""

import struct
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from harness import run, tpprof

MMAP, LOST, COMM, EXIT, FORK, SAMPLE, MMAP2 = 1, 2, 3, 4, 7, 9, 10
ATTR, HIDDEN, TRACING_DATA, ROUND, AUXTRACE, FEATURE, COMPRESSED, COMPRESSED2 = (
    64, 65, 66, 68, 71, 80, 81, 83)
KERNEL, USER = 1, 2
CONTEXT_USER = 2**64 - 512
HEADER_SIZE = 104

IP, TID, TIME, READ, CALLCHAIN, ID, CPU, PERIOD, RAW, BRANCHES, REGS, STACK, IDENTIFIER = (
    1 << bit for bit in (0, 1, 2, 4, 5, 6, 7, 8, 10, 11, 12, 13, 16))
USUAL_PARTS = IDENTIFIER | IP | TID | TIME | CALLCHAIN | CPU | PERIOD

TRACEPOINT_ID = 700
FORMAT = f"""name: tick
ID: {TRACEPOINT_ID}
format:
\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;
\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;
\tfield:unsigned char common_preempt_count;\toffset:3;\tsize:1;\tsigned:0;
\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;

\tfield:u64 large;\toffset:8;\tsize:8;\tsigned:0;
\tfield:int small;\toffset:16;\tsize:4;\tsigned:1;
\tfield:__data_loc char[] text;\toffset:20;\tsize:4;\tsigned:1;

print fmt: "large=%llu small=%d text=%s", REC->large, REC->small, __get_str(text)
""".encode()


def padded(data):
    return data + bytes(-len(data) % 8)


@dataclass
class Event:
    name: str
    id: int
    parts: int
    attr: bytes


class Recording:
    """Add events, then records; file() and pipe() lay them out. A string is a feature's text."""

    def __init__(self, order="<", attr_size=128):
        self.order, self.attr_size = order, attr_size
        self.events, self.records = [], []
        self.features = {3: "elsewhere", 4: "5.4.0-made-up", 6: "x86_64"}

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def words(self, *values):
        return self.pack(f"{len(values)}Q", *values)

    def text(self, text):
        data = padded(text.encode() + b"\0")
        return self.pack("I", len(data)) + data

    def event(self, name, parts=USUAL_PARTS, type=1, config=0, tail=b"", frequency=False):
        # mmap, comm, freq and sample_id_all. Big-endian compilers fill bit fields from the top.
        bits = [8, 9, 18] + [10] * frequency
        flags = sum(1 << (bit if self.order == "<" else 63 - bit) for bit in bits)
        group_with_ids, any_branch, sp_and_ip = 12, 8, 0x180
        attr = self.pack("IIQQQQQ24xQQI", type, self.attr_size, config, 1000, parts,
                         group_with_ids if parts & READ else 0, flags,
                         any_branch if parts & BRANCHES else 0,
                         sp_and_ip if parts & REGS else 0, 16 if parts & STACK else 0)
        attr = (attr.ljust(128, b"\0") + tail).ljust(self.attr_size, b"\0")[:self.attr_size]
        self.events.append(Event(name, 100 + len(self.events), parts, attr))
        return self.events[-1]

    def tracepoint(self):
        page = b"".join(b"\tfield: u64 %s;\toffset:0;\tsize:8;\tsigned:0;\n" % name
                        for name in (b"timestamp", b"commit", b"overwrite", b"data"))
        self.features[1] = b"".join([
            b"\x17\x08\x44tracing0.6\0", self.pack("BBI", self.order == ">", 8, 4096),
            b"header_page\0", self.words(len(page)), page, b"header_event\0", self.words(0),
            self.pack("II", 0, 1), b"made_up\0", self.pack("IQ", 1, len(FORMAT)), FORMAT,
            self.pack("IIQ", 0, 0, 0)])
        return self.event("made_up:tick", USUAL_PARTS | RAW, type=2, config=TRACEPOINT_ID)

    def tick(self, large, small, text):
        """The payload of that tracepoint."""
        return self.pack("HxxiQiI", TRACEPOINT_ID, 1, large, small, (len(text) + 1) << 16 | 24) + text + b"\0"

    def encode(self, type, body, misc=0):
        return self.pack("IHH", type, misc, 8 + len(body)) + body

    def add(self, type, body=b"", misc=0):
        self.records.append(self.encode(type, body, misc))

    @staticmethod
    def present(event, *parts):
        return b"".join(data for bit, data in parts if event.parts & bit)

    def add_with_id(self, type, body, pid, time, misc=USER):
        first = self.events[0]
        self.add(type, padded(body) + self.present(
            first, (TID, self.pack("ii", pid, pid)), (TIME, self.words(time)),
            (ID, self.words(first.id)), (CPU, self.pack("I4x", 0)),
            (IDENTIFIER, self.words(first.id))), misc)

    def comm(self, name, pid=7, time=1):
        self.add_with_id(COMM, self.pack("ii", pid, pid) + name + b"\0", pid, time)

    def mmap(self, path, start, length, build_id=b"", pid=7, time=1, misc=USER, offset=0):
        identity = self.pack("B3x20s", len(build_id), build_id)
        body = self.pack("iiQQQ", pid, pid, start, length, offset) + identity + self.pack("II", 5, 2)
        self.add_with_id(MMAP2, body + bytes(path) + b"\0", pid, time, misc | bool(build_id) << 14)

    def sample(self, event, time, chain=(0x1000,), pid=7, period=1000, cpu=1, raw=b"", misc=USER):
        raw += bytes(-(len(raw) + 4) % 8)
        context = CONTEXT_USER if misc == USER else 2**64 - 128
        self.add(SAMPLE, self.present(
            event, (IDENTIFIER, self.words(event.id)), (IP, self.words(chain[0])),
            (TID, self.pack("ii", pid, pid)), (TIME, self.words(time)), (ID, self.words(event.id)),
            (CPU, self.pack("I4x", cpu)), (PERIOD, self.words(period)),
            (READ, self.words(1, period, event.id)),
            (CALLCHAIN, self.words(len(chain) + 1, context, *chain)),
            (RAW, self.pack("I", len(raw)) + raw), (BRANCHES, self.words(1, 0x1000, 0x1010, 0)),
            (REGS, self.words(2, 0x7000, chain[0])), (STACK, self.words(16, 0, 0, 16))), misc)

    def compress(self, type=COMPRESSED, piece=50):
        """As perf does: one stream, cut into records without regard to those inside it."""
        stream = run("zstd", "-c", input=b"".join(self.records)).stdout
        self.records = []
        self.features[27] = self.pack("5I", 0, 1, 1, 1, 1 << 20)
        for data in (stream[at:at + piece] for at in range(0, len(stream), piece)):
            self.add(type, data if type == COMPRESSED else self.words(len(data)) + padded(data))

    def sections(self):
        names = b"".join(event.attr + self.pack("I", 1) + self.text(event.name) + self.words(event.id)
                         for event in self.events)
        features = {12: self.pack("II", len(self.events), self.attr_size) + names, **self.features}
        return {bit: self.text(data) if isinstance(data, str) else data
                for bit, data in sorted(features.items()) if data is not None}

    def file(self, long_size=8):
        ids = self.words(*(event.id for event in self.events))
        attrs = b"".join(event.attr + self.words(HEADER_SIZE + 8 * index, 8)
                         for index, event in enumerate(self.events))
        data, sections = b"".join(self.records), self.sections()
        start = HEADER_SIZE + len(ids) + len(attrs)
        table, offset = b"", start + len(data) + 16 * len(sections)
        for section in sections.values():
            table += self.words(offset, len(section))
            offset += len(section)
        bits = sum(1 << bit for bit in sections).to_bytes(32, "little")
        longs = "4Q" if long_size == 8 else "8I"
        return b"".join([self.magic(), self.words(HEADER_SIZE, self.attr_size + 16),
                         self.words(start - len(attrs), len(attrs), start, len(data), 0, 0),
                         self.pack(longs, *struct.unpack("<" + longs, bits)),
                         ids, attrs, data, table, *sections.values()])

    def pipe(self):
        head = [self.encode(ATTR, event.attr + self.words(event.id)) for event in self.events]
        for bit, data in self.sections().items():
            data = padded(data)
            head.append(self.encode(TRACING_DATA, self.pack("I4x", len(data))) + data if bit == 1
                        else self.encode(FEATURE, self.words(bit) + data))
        return b"".join([self.magic(), self.words(16), *head, *self.records])

    def magic(self):
        return b"PERFILE2" if self.order == "<" else b"2ELIFREP"


def save(data, name="perf.data"):
    Path(name).write_bytes(data)
    return name


def report(path="perf.data", *options, **keywords):
    """report --json, with its standard error under "notices" and all events' under "samples"."""
    result = tpprof("report", "--json", "-i", path, *options, **keywords)
    answer = result.json()
    notices = result.stderr if isinstance(result.stderr, str) else result.stderr.decode()
    return {**answer, "notices": notices, "samples": sum(e["samples"] for e in answer["events"])}


def counts(answer):
    return {event["name"]: event["samples"] for event in answer["events"] if event["samples"]}


def perf_counts(path, foreign=False, **keywords):
    """The same from perf, which must not complain unless the recording is another machine's."""
    result = run("perf", "script", "-i", path, "-F", "event", "--no-itrace", "-G", **keywords)
    assert foreign or not result.stderr, result.stderr
    return dict(Counter(line.strip().removesuffix(":") for line in result.stdout.splitlines()))


def records_in(data, start=0, end=None):
    """Yields the offset, type, misc and size of each."""
    while start < (end or len(data)):
        type, misc, size = struct.unpack_from("<IHH", data, start)
        yield start, type, misc, size
        start += size


def data_records(data):
    start, size = struct.unpack_from("<QQ", data, 40)
    return records_in(data, start, start + size)


@dataclass
class Block:
    start: int
    end: int
    samples: int


def blocks_of(data):
    """Of a finished file that tpprof wrote."""
    block_marker, blocks = 0x7600, []
    for offset, type, misc, size in data_records(data):
        if type == COMPRESSED or (type, misc) == (HIDDEN, block_marker):
            blocks.append(Block(offset, offset, 0))
        blocks[-1].end = offset + size
        blocks[-1].samples += type == SAMPLE
        if type == COMPRESSED:
            inner = run("zstd", "-dc", input=data[offset + 8:offset + size]).stdout
            blocks[-1].samples = sum(record[1] == SAMPLE for record in records_in(inner))
    return blocks


def without_context(perfs_counts, options):
    """perf also counts the events that --wall adds for wakers and files, which reports hide."""
    def is_context(name):
        return name in ("sched:sched_waking", "task:task_newtask") or (
            name.startswith("syscalls:sys_enter_") and name != "syscalls:sys_enter_getppid")
    return {name: count for name, count in perfs_counts.items()
            if not ("--wall" in options and is_context(name))}
