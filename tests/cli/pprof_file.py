"""Reads a pprof profile (profile.proto) into plain data, with every index resolved."""

import gzip
from collections import defaultdict


def read_varint(data, at):
    value = shift = 0
    while True:
        value |= (data[at] & 0x7f) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 0x80:
            return value, at


def fields_of(message):
    """The values of each field number: integers, or bytes for what has a length."""
    fields, at = defaultdict(list), 0
    while at < len(message):
        tag, at = read_varint(message, at)
        value, at = read_varint(message, at)
        if tag & 7 == 2:
            value, at = message[at:at + value], at + value
        fields[tag >> 3].append(value)
    return fields


def integers(values):
    """Of a repeated field, packed or not."""
    for value in values:
        if isinstance(value, int):
            yield value
            continue
        at = 0
        while at < len(value):
            number, at = read_varint(value, at)
            yield number


def read(compressed):
    profile = fields_of(gzip.decompress(compressed))

    def number(fields, field):
        return (fields[field] or [0])[0]

    def text(fields, field):
        return profile[6][number(fields, field)].decode()

    def by_id(field):
        return {number(item, 1): item for item in map(fields_of, profile[field])}

    mappings, locations, functions = by_id(3), by_id(4), by_id(5)

    def frames(location):
        mapping = mappings.get(number(location, 2), fields_of(b""))
        place = {"address": number(location, 3), "binary": text(mapping, 5),
                 "build_id": text(mapping, 6)}
        lines = [(functions[number(line, 1)], number(line, 2))
                 for line in map(fields_of, location[4])]
        return [{**place, "function": text(function, 2), "file": text(function, 4), "line": line}
                for function, line in lines] or [place]

    kinds = [f"{text(kind, 1)}/{text(kind, 2)}" for kind in map(fields_of, profile[1])]
    samples = [{"stack": [frame for index in integers(sample[1])
                          for frame in frames(locations[index])],
                "values": dict(zip(kinds, integers(sample[2]))),
                "labels": {text(label, 1): text(label, 2) or number(label, 3)
                           for label in map(fields_of, sample[3])}}
               for sample in map(fields_of, profile[2])]
    return {"default": text(profile, 14), "time": number(profile, 9),
            "duration": number(profile, 10), "period": number(profile, 12), "samples": samples}
