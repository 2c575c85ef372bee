"""Compares trace --args with strace on one and the same run, so that even the addresses agree.

usage, in a guest: python3 tests/cli/strace_comparison.py COMMAND...

A call counts as fully decoded if tpprof shows something other than a pointer wherever strace does.
It differs if any value that tpprof shows there is not strace's. strace may show more members.
"""

import re
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from dataclasses import dataclass, field

STRING = r'"(?:[^"\\]|\\.)*"(?:\.\.\.)?'
POINTER = r"0x[0-9a-f]+( \(unreadable\))?"
# strace shows these with named flags, or not at all, so the texts cannot be compared.
SPELT_OTHERWISE = re.compile(r"c_[ioc]flag=|stx_mask=|f_type=|sll_|release=|\.\.\.$")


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
    calls: int = 0
    undecoded: Counter = field(default_factory=Counter)
    differences: list = field(default_factory=list)

    def share(self):
        return 1 - sum(self.undecoded.values()) / self.calls

    def add(self, ours, theirs):
        name, lacks = ours[0], False
        self.calls += 1
        if name != theirs[0]:
            self.differences.append((ours, theirs))
            return
        for own, other in zip(split_arguments(ours[1]), split_arguments(theirs[1])):
            if re.fullmatch(POINTER, own):
                lacks |= bool(re.match(r'~?[\[{"]', other) or "/*" in other)
            elif re.match(r'~?[\[{"]', own) and not name.startswith("getdents"):
                known = values(other) + values(theirs[2].partition("(")[2][:-1])
                if not all(is_among(value, known) or SPELT_OTHERWISE.search(value)
                           for value in values(own.replace("] => [", "], ["))):
                    self.differences.append((own, other, ours, theirs[2]))
        self.undecoded[name] += lacks


def compare(tpprof, *command):
    with tempfile.NamedTemporaryFile("r") as ours, tempfile.NamedTemporaryFile("r") as theirs:
        subprocess.run([tpprof, "trace", "--args", "-o", ours.name, "strace", "-f", "-q", "-o",
                        theirs.name, *command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        our_calls, their_calls = calls_of_tpprof(ours.read()), calls_of_strace(theirs.read())
    comparison = Comparison()
    for tid, calls in their_calls.items():
        # strace's child makes a few calls before strace follows it.
        if len(our_calls[tid]) < len(calls):
            comparison.differences.append((tid, len(our_calls[tid]), len(calls)))
        for own, other in zip(our_calls[tid][-len(calls):], calls):
            comparison.add(own, other)
    return comparison


if __name__ == "__main__":
    result = compare("tpprof", *sys.argv[1:])
    print(f"{result.calls} calls, {result.share():.2%} fully decoded, {len(result.differences)} differ;",
          "as pointers:", dict(+result.undecoded))
    for difference in result.differences[:8]:
        print("   ", difference)
