"""Compares trace --args with strace on one and the same run, so that even the addresses agree.

usage: GUEST_FILES="curl git" tests/guest/qemu.py python3 tests/cli/strace_comparison.py [COMMAND...]

Without a command it runs the four of PROGRAMS. A call differs if its result, or any value that both
show, is not strace's; strace may show more members of a structure. It is fully decoded unless tpprof
has a bare pointer or number, or nothing, where strace has contents or a name.
"""

import http.server
import os
import re
import subprocess
import sys
import tempfile
import threading
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import zip_longest

STRING = r'"(?:[^"\\]|\\.)*"(?:\.\.\.)?'
POINTER = r"0x[0-9a-f]+( \(unreadable\))?"
# strace shows these with named flags, or not at all, so the texts cannot be compared.
SPELT_OTHERWISE = re.compile(r"c_[ioc]flag=|stx_mask=|f_type=|sll_|release=|\.\.\.$")
OTHER_NAMES = {r"(FUTEX_\w+)_PRIVATE": r"\1|FUTEX_PRIVATE_FLAG", r"AT_STATX_SYNC_AS_STAT\|": "",
               r"AT_STATX_SYNC_AS_STAT": "0", r"\w+ or (\w+)$": r"\1", "FUTEX_BITSET_MATCH_ANY": "0xffffffff"}

PORT = 8080
PROGRAMS = {
    "shell": ["sh", "-c", """mkdir -p w/a; cd w; for i in 1 2 3; do echo "line $i" >>a/f; done
        sort -r a/f | uniq -c | sed s/line/x/ >out; grep -c x out missing; cp -a a b; mv b/f b/g
        ln -s g b/l; chmod 600 b/g; touch b/g; ls -l b; find . -name g; tar cf t.tar a; date; id; df .
        trap : USR1; kill -USR1 $$; sleep 0.01; cd ..; rm -r w"""],
    "python3": ["python3", "-c", """import asyncio, json, shutil, subprocess, threading
async def echo(reader, writer):
    writer.write(await reader.readline()); writer.close()
async def main():
    server = await asyncio.start_server(echo, "127.0.0.1", 0)
    reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
    writer.write(b"hello\\n"); await reader.read()
asyncio.run(main())
thread = threading.Thread(target=lambda: json.dump({}, open("a", "w"))); thread.start(); thread.join()
shutil.copy2("a", "b"); subprocess.run(["ls"], capture_output=True)"""],
    "curl": ["curl", "-s", f"http://127.0.0.1:{PORT}/"],
    "git": ["sh", "-c", """git init -q; echo a >f; git add f
        git -c user.name=a -c user.email=a@b commit -qm one; echo b >>f; git status; git diff; git log"""],
}


def split_arguments(text):
    arguments, depth = [""], 0
    for token in re.findall(rf"{STRING}|, |.", text):
        depth += (token in "([{") - (token in ")]}")
        if token == ", " and not depth:
            arguments.append("")
        else:
            arguments[-1] += token
    return arguments


def values(argument):
    """Its leaves, with the flags of each in one order."""
    argument = re.sub(rf"({STRING})| /\* \d{{4}}-.*?\*/", lambda match: match[1] or "", argument)
    leaves = re.findall(rf'(?:{STRING}|[^][{{}},"])+', argument)
    found = []
    for leaf in filter(None, map(str.strip, leaves)):
        name, equals, flags = leaf.rpartition("=")
        found.append(leaf if '"' in leaf else name + equals + "|".join(sorted(flags.split("|"))))
    return found


def is_among(value, theirs):
    """strace cuts the strings of argv and of readlink, which tpprof shows whole."""
    return value in theirs or any(other.endswith('"...') and value.startswith(other[:-4])
                                  for other in theirs)


def number(text):
    """Its value, or None. A leading 0 means octal."""
    found = re.fullmatch(r"-?(0x[0-9a-f]+|\d+)", text.replace("NULL", "0"))
    return found and int(found[0], 16 if "x" in text else 8 if text[0] == "0" else 10)


def outcome(result):
    return [number(word) or word.strip("0") for word in result.partition(" (")[0].split()]


def verdict_on(name, own, other, result):
    """For one argument: "equal", "undecoded" or "differs"."""
    if re.match(r'~?[\[{"]', own):
        # Of a directory strace gives only the number of entries, and of empty data only the address.
        if name.startswith("getdents") or own == '""' and re.fullmatch(POINTER, other):
            return "equal"
        known = values(other) + values(result.partition("(")[2][:-1])
        agrees = all(is_among(value, known) or SPELT_OTHERWISE.search(value)
                     for value in values(own.replace("] => [", "], [")))
        return "equal" if agrees else "differs"
    own = own.removesuffix(" (unreadable)")
    for pattern, replacement in OTHER_NAMES.items():
        other = re.sub(pattern, replacement, other)
    if values(own) == values(other) or number(own) is not None and number(own) == number(other):
        return "equal"
    return "undecoded" if not own or number(own) is not None and number(other) is None else "differs"


def calls_of_strace(text):
    calls, begun = defaultdict(list), {}
    for line in text.splitlines():
        tid, rest = line.split(None, 1)
        if rest.endswith(" <unfinished ...>"):
            begun[tid] = rest.removesuffix(" <unfinished ...>")
            continue
        if resumed := re.match(r"<\.\.\. \w+ resumed> ?(.*)", rest):
            rest = begun.pop(tid) + resumed[1]
        if call := re.fullmatch(r"(\w+)\((.*)\) += (.*)", rest):
            calls[tid].append(call.groups())
    return calls


def calls_of_tpprof(text):
    calls = defaultdict(list)
    for line in text.splitlines():
        if call := re.search(r"/(\d+) (\w+)\((.*)\) = (.*)", line):
            nameless = re.sub(rf"({STRING})|(?<=\d)<[^>]*>", lambda match: match[1] or "", call[3])
            calls[call[1]].append((call[2], nameless, call[4]))
    return calls


@dataclass
class Comparison:
    lost_copies: int = 0  # as tpprof has counted them
    calls: int = 0
    undecoded: Counter = field(default_factory=Counter)
    differences: list = field(default_factory=list)

    def share(self):
        return 1 - sum(self.undecoded.values()) / self.calls

    def add(self, ours, theirs):
        name, result = ours[0], theirs[2]
        own_arguments, other_arguments = split_arguments(ours[1]), split_arguments(theirs[1])
        if name == "clone":  # strace names its arguments, and has another order
            own_arguments, other_arguments = own_arguments[:1], [other_arguments[1].removeprefix("flags=")]
        if name.startswith("futex") and len(other_arguments) == 5:  # it leaves out an unused one
            del own_arguments[4]
        verdicts = {verdict_on(name, own, other, result)
                    for own, other in zip_longest(own_arguments[:len(other_arguments)], other_arguments,
                                                  fillvalue="")}
        self.calls += 1
        self.undecoded[name] += "undecoded" in verdicts
        if name != theirs[0] or "differs" in verdicts or outcome(ours[2]) != outcome(result):
            self.differences.append((ours, theirs))


def compare(tpprof, *command):
    with tempfile.NamedTemporaryFile("r") as ours, tempfile.NamedTemporaryFile("r") as theirs:
        notices = subprocess.run([tpprof, "trace", "--args", "-o", ours.name, "strace", "-f", "-q", "-o",
                                  theirs.name, *command], capture_output=True).stderr
        our_calls, their_calls = calls_of_tpprof(ours.read()), calls_of_strace(theirs.read())
    lost = re.search(rb"([\d,]+) sets? of arguments not copied", notices)
    comparison = Comparison(int(lost[1].replace(b",", b"")) if lost else 0)
    for tid, calls in their_calls.items():
        # strace's child makes a few calls before strace follows it.
        if len(our_calls[tid]) < len(calls):
            comparison.differences.append((tid, len(our_calls[tid]), len(calls)))
        for own, other in zip(our_calls[tid][-len(calls):], calls):
            comparison.add(own, other)
    return comparison


def main(command):
    for name, argv in ({command[0]: command} if command else PROGRAMS).items():
        with tempfile.TemporaryDirectory() as directory:
            os.chdir(directory)
            result = compare("tpprof", *argv)
        print(f"{name}: {result.calls} calls, {len(result.differences)} differ, "
              f"{result.share():.2%} fully decoded; not so:", dict(+result.undecoded))
        for difference in result.differences[:8]:
            print("   ", difference)


if __name__ == "__main__":
    server = http.server.HTTPServer(("127.0.0.1", PORT), http.server.SimpleHTTPRequestHandler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    main(sys.argv[1:])
