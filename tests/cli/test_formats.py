"""Every tracepoint format of the running kernel, with made-up payloads, against libtraceevent."""

import re

from harness import IN_GUEST, TRACEFS, TestCase, live, main, run, tool

EVENTS = TRACEFS / "events"
STRING = r'"(?:[^"\\]|\\.)*"'

# Where libtraceevent does not print what the kernel would, by what a format's arguments hold.
LIBRARY_FAULTS = {
    "it takes a name that only the kernel knows for a number":
        r"\b(?!REC\b|NULL\b)[A-Z][A-Z0-9]*_\w+|\bjiffies|\bvmemmap_base\b|\bmc_event_error_type\b",
    "it prints arrays in decimal": r"__print_array",
    "it always shows a flag in the top bit": r"<< 63\)",
    "it works out a mask in brackets wrongly": r"__print_flags\(REC->\w+ & \(",
}


def library_may_differ(name, row):
    fields, print_format = (EVENTS / name.replace(":", "/") / "format").read_text().split("print fmt:")
    arguments = re.sub(STRING, "", print_format)
    return (any(re.search(pattern, arguments) for pattern in LIBRARY_FAULTS.values())
            or re.search(r"int \w+\[[A-Z]\w+\];", fields)  # it reads such an array as zeros
            or re.search(r">\w<", row["library"])  # its mark for a conversion that it lacks
            or "(null)" in row["text"] or "%*pb" in print_format or name == "ftrace:bprint")


@live
class EveryFormat(TestCase):
    @classmethod
    def setUpClass(cls):
        # The probes of a tpprof that runs beside this test come and go.
        paths = [str(path.relative_to(EVENTS)) for system in sorted(EVENTS.iterdir())
                 if not system.name.startswith("tpprof_") for path in system.glob("*/format")]
        cls.names = {path.removesuffix("/format").replace("/", ":") for path in paths}
        # libtraceevent leaks when it parses the print formats that tpprof never shows it.
        sanitizer = {"ASAN_OPTIONS": "detect_leaks=0:malloc_context_size=0"}
        cls.rows = run(tool("print_formats"), 1 if IN_GUEST else 4, *paths, cwd=EVENTS,
                       env=sanitizer).json_lines()
        cls.plausible = [row for row in cls.rows if "spoilt" not in row]

    def test_each_is_parsed(self):
        self.assertGreater(len(self.names), 500)
        self.assertEqual({row["name"] for row in self.rows}, self.names)

    def test_any_payload_gives_one_line_of_plain_text(self):
        control = re.compile(r"[\x00-\x1f\x7f-\x9f]")
        self.assertEqual([row for row in self.rows if control.search(row["text"] + row["plain"])], [])

    def test_no_field_of_a_sound_payload_is_unreadable(self):
        self.assertEqual([row["name"] for row in self.plausible
                          if "(unreadable)" in row["text"] or None in row["fields"].values()], [])

    def test_text_equals_the_librarys(self):
        compared = [row for row in self.plausible if "library" in row]
        differing = {row["name"]: row for row in compared
                     if row["text"].split() != row["library"].split()}
        self.assertEqual({name: (row["text"], row["library"]) for name, row in differing.items()
                          if not library_may_differ(name, row)}, {})
        self.assertGreater(len({row["name"] for row in compared}) - len(differing),
                           0.9 * len(self.names))

    def test_formats_that_the_library_cannot_parse_still_say_something(self):
        beyond = [row for row in self.plausible if "library" not in row]
        self.assertTrue(beyond)
        self.assertEqual([row["name"] for row in beyond if not re.search(r"\d", row["text"])], [])


if __name__ == "__main__":
    main()
