"""Names: where they come from, that a recording carries them, and that none is ever wrong."""

import http.server
import json
import os
import re
import select
import shutil
import socket
import subprocess
import threading
from pathlib import Path
from unittest import SkipTest

from harness import (IS_X86, NOBODY, TPPROF, TRACEFS, TestCase, compile_program, finish, guest_only,
                     host_only, live, main, needs, needs_perf, run, skip_optional, start, tool,
                     tpprof, wait_until, workload)
from test_stacks import EVENT, Stacks, folded, perf_record, x86_64

# It waits for a byte or for the end of its input, so that a test can keep it alive.
PROGRAM = """#include <unistd.h>
static inline __attribute__((always_inline)) int folded_in(void) { return getppid() + 1; }
static __attribute__((noinline)) int NAME(void) { return folded_in() + 1; }
int main(void) { char byte; return NAME() < 0 || write(1, "\\n", 1) < 0 || read(0, &byte, 1) < 0; }
"""


def build(name="original", *flags, output="program"):
    return compile_program(PROGRAM, "-O1", "-g", "-DNAME=" + name, *flags, output=output)


def build_id(path):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", path).stdout)[1]


def split_debug(program, *options):
    """Strips the program, and returns its debug file."""
    debug = program.with_suffix(".debug")
    run("objcopy", "--only-keep-debug", *options, program, debug)
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", program)
    return debug


def move(path, destination):
    Path(destination).parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.move(path, destination))


def require(*programs):
    for program in programs:
        if not shutil.which(program):
            raise SkipTest("needs " + program)


class Symbols(Stacks):
    def report(self, *options, **how):
        return tpprof("report", "--folded", *options, **how)

    def assert_named(self, *options, inlines=True, **how):
        self.assertRegex(self.report(*options, **how).stdout,
                         ";main;original;" + "folded_in;" * inlines + r"\w*getppid ")

    def assert_unnamed(self, reason, *options, **how):
        result = self.report(*options, **how)
        self.assertRegex(result.stdout, r";\[program\];\w*getppid ")
        self.assertNotRegex(result.stdout, "original|other")
        self.assertRegex(result.stderr, reason or "^$")


@live
class Carried(Symbols):
    def test_an_ordinary_user_sees_kernel_and_user_names_without_the_files(self):
        program = shutil.copy(workload("stack_shapes"), self.dir)
        tpprof("record", "-e", "sched:sched_process_fork", "--", program, "forked")
        as_root = self.report("--no-inline").stdout
        os.unlink(program)
        os.chmod("perf.data", 0o644)
        result = self.report("--no-inline", user=True)
        self.assertEqual((result.stdout, result.stderr), (as_root, ""))
        self.assertRegex(as_root, ";_start;.*;main;forked;.*;(do_syscall_64|el0_svc);.*;kernel_clone 1\n")

    def fork_stack(self, mode):
        tpprof("record", "-e", "sched:sched_process_fork", "--call-graph", mode, "--",
               workload("stack_shapes"), "forked")
        return self.report().stdout

    @host_only
    def test_a_tracepoint_starts_in_the_function_that_fired_it(self):
        for mode in ("auto", "fp"):
            self.assertRegex(self.fork_stack(mode), ";kernel_clone 1\n$")

    @guest_only
    def test_a_second_listener_does_not_hide_the_function_that_fired(self):
        if IS_X86:  # elsewhere even one listener is called from the loop
            self.assertEqual(self.fork_stack("none"), "stack_shapes;kernel_clone 1\n")
        ftrace = TRACEFS / "events/sched/sched_process_fork/enable"
        self.addCleanup(ftrace.write_text, "0")
        ftrace.write_text("1")
        self.assertEqual(self.fork_stack("none"), "stack_shapes;__traceiter_sched_process_fork 1\n")
        self.assertRegex(self.fork_stack("auto"), "sys_clone;kernel_clone 1\n$")
        self.assertRegex(tpprof("script").stdout.splitlines()[1], r" kernel_clone\b")

    @host_only
    def test_the_vdso(self):
        tpprof("record", "-e", "cpu-clock:u", "--", workload("stack_shapes"), "vdso", 1000000)
        self.assertRegex(self.report("--no-inline").stdout,
                         r";_start;.*;main;vdso;\w*clock_gettime;(__vdso_clock_gettime|\[vdso\]) ")
        self.assert_truncated()


@live
@host_only
class ChangedFiles(Symbols):
    def test_rebuilt_or_deleted_before_the_report(self):
        for flags in ([], ["-Wl,--build-id=none"]):
            self.record(program=build("original", *flags))
            program = build("other", *flags)
            self.assert_named()
            program.unlink()
            self.assert_named()
            self.assertEqual(self.report().stderr, "")

    def test_deleted_and_replaced_before_attaching(self):
        program = compile_program(PROGRAM.replace("char byte;", "char byte; alarm(0); "
                                                  "write(1, \"\\n\", 1); read(0, &byte, 1);"),
                                  "-g", "-DNAME=original")
        process = start(program, stdin=subprocess.PIPE)
        process.stdout.readline()
        build("other")
        recorder = start(TPPROF, "record", "-e", EVENT, "-p", process.pid)
        wait_until(Path("perf.data").exists)
        finish(process, input="xx")
        finish(recorder)
        self.assert_named()

    def test_two_builds_take_turns_at_one_path(self):
        build("original", output="one"), build("other", output="two")
        recorder = start(TPPROF, "record", "-e", EVENT, "sh", "-c",
                         "mv one program; ./program; mv two program; ./program",
                         stdin=subprocess.PIPE)
        for name in (b"original", b"other"):
            recorder.stdout.readline()
            wait_until(lambda: name in tpprof("report", "--folded", status=None, binary=True).stdout)
            recorder.stdin.write("x")
            recorder.stdin.flush()
        finish(recorder)
        self.assertEqual({stack[-2]: count for stack, count in folded().items() if "main" in stack},
                         {"original": 1, "other": 1})

    def test_names_survive_a_kill(self):
        program = build()
        recorder = start(TPPROF, "record", "-e", EVENT, program, stdin=subprocess.PIPE)
        wait_until(lambda: "getppid" in self.report(status=None).stdout)
        recorder.kill()
        program.unlink()
        self.assert_named()

    @needs_perf
    def test_a_file_from_perf_never_gets_the_new_names(self):
        perf_record("--buildid-all", build())
        self.assert_named()
        kept = move("program", f"kept{self.dir}/program")
        build("other")
        result = self.report()
        self.assertNotRegex(result.stdout, "original|other")
        self.assertRegex(result.stderr, "build-id mismatch.*--symfs")
        self.assert_named("--symfs", "kept")
        move(kept, "flat/program")
        self.assert_named("--symfs", "flat")

    @needs_perf
    def test_nor_does_one_without_build_ids(self):
        perf_record("-B", build())
        self.assert_named()
        piped = tpprof("report", "--folded", "-i", "-", input=Path("perf.data").read_bytes())
        self.assertIn(b"wrong if they have been overwritten", piped.stderr)
        os.link("program", "cached")
        linked = self.report()
        self.assertIn(";main;original;", linked.stdout)
        self.assertIn("gained a link", linked.stderr)
        os.unlink("cached")
        shutil.copy(build("other", output="new"), "program")
        os.utime("program", (0, 0))
        for verdict in ("may not be", "is not"):
            result = self.report()
            self.assertNotRegex(result.stdout, "original|other")
            self.assertIn(f"program {verdict} the file that was recorded", result.stderr)
            build("other")
            os.utime("perf.data")

    @needs_perf
    def test_many_missing_files_do_not_bury_the_report(self):
        copies = [shutil.copy(workload("stack_shapes"), f"copy{i}") for i in range(9)]
        perf_record("sh", "-c", "for copy in ./copy*; do $copy recursion; done")
        for copy in copies:
            os.unlink(copy)
        notices = self.report().stderr
        self.assertEqual((notices.count("cannot open"), notices.count("more binaries")), (5, 1))

    def test_large_debug_information_is_read_at_report_time_only(self):
        padding = '__asm__(".pushsection .debug_line; .fill 1 << 25; .popsection");\n'
        Path("padding.c").write_text(padding)
        self.record(program=build("original", "padding.c"))
        self.assert_named()
        build("other")
        self.assert_named(inlines=False)
        self.assertRegex(self.report().stderr, "no inlined calls or lines.*build-id mismatch")


@live
@host_only
class Containers(Symbols):
    def record_inside(self, setup):
        """The outer ./program has other names than the one that the setup puts there."""
        build("other")
        recorder = start(TPPROF, "record", "-e", EVENT, "unshare", "--mount", "sh", "-c",
                         setup + " && exec ./program", stdin=subprocess.PIPE)
        wait_until(lambda: re.search(r"(original|other|\[program\]);.*getppid",
                                     self.report(status=None).stdout))
        finish(recorder)

    def test_names_come_from_the_inner_file(self):
        for flags in ([], ["-Wl,--build-id=none"]):
            Path("perf.data").unlink(missing_ok=True)
            build("original", *flags, output="inner")
            self.record_inside("mount --bind inner program")
            self.assert_named()

    def test_a_debug_file_that_only_the_container_has(self):
        os.mkdir("image")
        os.mkdir(".debug")
        move(split_debug(build(output="image/program")), "image/debug/program.debug")
        self.record_inside("mount --bind image/program program && mount --bind image/debug .debug")
        self.assert_named()

    def test_a_container_that_is_gone_at_once_never_gets_outer_names(self):
        build("other"), build(output="inner")
        tpprof("record", "-e", EVENT, "unshare", "--mount", "sh", "-c",
               "mount --bind inner program && exec ./program")
        self.assertRegex(self.report().stdout, r";(original;folded_in|\[program\]);\w*getppid ")


@live
@host_only
class DebugFiles(Symbols):
    def test_beside_the_program_and_in_dot_debug(self):
        debug = split_debug(program := build())
        self.record(program=program)
        self.assert_named()
        move(debug, ".debug/program.debug")
        self.record(program=program)
        self.assert_named()

    def test_by_build_id_after_recording(self):
        debug, id = split_debug(program := build()), build_id("program")
        move(debug, f"root/usr/lib/debug/.build-id/{id[:2]}/{id[2:]}.debug")
        self.record(program=program)
        self.assert_unnamed("")
        self.assertIn("install debug symbols", tpprof("report", "--stdio").stdout)
        program.unlink()
        self.assert_named("--symfs", "root")

    def test_one_from_another_build_is_refused(self):
        for flags, reason in (([], "build-id"), (["-Wl,--build-id=none"], "CRC")):
            debug = split_debug(program := build("original", *flags))
            self.record(program=program)
            self.assert_named()
            move(split_debug(build("other", *flags, output="wrong")), debug)
            self.record(program=program)
            self.assert_unnamed(f"program.debug is from another build \\({reason} mismatch")

    def test_compressed_sections(self):
        for method in ("zlib", "zlib-gnu", "zstd"):
            split_debug(program := build(), "--compress-debug-sections=" + method)
            self.record(program=program)
            self.assert_named()

    def test_split_dwarf_and_older_versions(self):
        for flags in (["-gsplit-dwarf"], ["-gdwarf-4", "-gsplit-dwarf"], ["-gdwarf-2"], ["-flto"]):
            self.record(program=build("original", *flags))
            self.assert_named()

    def test_a_missing_part_gives_no_inlined_calls_rather_than_nameless_ones(self):
        Path("link").write_bytes(b"/nowhere/common.debug\0" + bytes(range(20)))
        run("objcopy", "--add-section", ".gnu_debugaltlink=link", program := build())
        self.record(program=program)
        self.assert_named(inlines=False)
        self.assertIn("goes on in /nowhere/common.debug", self.report().stderr)

    @needs("xz")
    def test_mini_debug_info(self):
        program = build()
        run("objcopy", "--only-keep-debug", program, "mini")
        run("objcopy", "--strip-debug", "mini")
        run("xz", "mini")
        run("objcopy", "--strip-all", "--add-section", ".gnu_debugdata=mini.xz", program)
        self.record(program=program)
        self.assert_named(inlines=False)

    def test_an_exported_neighbour_is_not_stretched(self):
        program = compile_program("int other(void) { return 1; }\n" + PROGRAM, "-DNAME=original",
                                  "-rdynamic", "-s")
        self.assertEqual(self.only(program=program)[-3:], ("main", "[program]", "getppid"))
        self.assertGreater(tpprof("report", "--json").json()["quality"]["unresolved_frames"], 0)

    @needs_perf
    def test_a_fifo_in_place_of_any_file_does_not_block(self):
        debug = split_debug(program := build())
        perf_record(program)
        for path in (debug, program):
            path.unlink()
            os.mkfifo(path)
            self.assertNotIn("original", self.report().stdout)
        self.assertIn("not a regular file", self.report().stderr)


@live
@host_only
class Debuginfod(Symbols):
    def setUp(self):
        self.debug = move(split_debug(program := build()), "elsewhere/debug")
        self.record(program=program)

    def environment(self, listener):
        return {"DEBUGINFOD_URLS": "http://127.0.0.1:%d" % listener.getsockname()[1],
                "DEBUGINFOD_CACHE_PATH": self.dir / "cache", "no_proxy": "127.0.0.1",
                "DEBUGINFOD_TIMEOUT": 1}

    def test_a_silent_server_is_asked_only_on_request_and_not_for_long(self):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            env = self.environment(listener)
            tpprof("record", "-e", EVENT, "./program", env=env)
            self.assert_unnamed("", env=env)
            self.assertFalse(select.select([listener], [], [], 0)[0])
            env["DEBUGINFOD_TIMEOUT"] = "900ms"  # to the library's own limit, that is 900 s
            self.assert_unnamed("debuginfod sent nothing for 900", "--debuginfod", env=env)
            self.assertTrue(select.select([listener], [], [], 0)[0])

    def test_a_server_that_has_the_file(self):
        files = {f"/buildid/{build_id('program')}/debuginfo": self.debug.read_bytes()}

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                self.send_response(200 if self.path in files else 404)
                self.end_headers()
                self.wfile.write(files.get(self.path, b""))

            def log_message(self, *_):
                pass

        with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            self.addCleanup(server.shutdown)
            self.assert_named("--debuginfod",
                              env={**self.environment(server.socket), "DEBUGINFOD_TIMEOUT": 60})

    def test_without_a_server(self):
        self.assert_unnamed("DEBUGINFOD_URLS", "--debuginfod")


@live
@x86_64
class JitMaps(Symbols):
    def record_with_map(self, write):
        """write(path, address) makes the map while the program waits."""
        process = start(TPPROF, "record", "-e", EVENT, workload("stack_shapes"), "listed",
                        stdin=subprocess.PIPE)
        pid, address = process.stdout.readline().split()
        path = Path(f"/tmp/perf-{pid}.map")
        self.addCleanup(path.unlink, missing_ok=True)
        write(path, address)
        finish(process)
        return path

    def test_the_later_entry_wins_and_outlives_the_map(self):
        self.record_with_map(lambda path, address: path.write_text(
            f"{address} 8 earlier\r\nnot an entry\n\n0x{address.upper()} 0x8 JS:*later one\n")
        ).unlink()
        self.assertIn(";listed;JS:*later one;leaf;", self.report("--no-inline").stdout)

    def test_the_last_entry_needs_no_line_ending(self):
        self.record_with_map(lambda path, address: path.write_text(f"{address} 8 unended"))
        self.assertIn(";listed;unended;leaf;", self.report("--no-inline").stdout)

    @host_only
    def test_an_entry_is_not_stretched(self):
        self.record_with_map(lambda path, address: path.write_text(f"{address} 2 short\n"))
        self.assertRegex(self.report("--no-inline").stdout, r";listed;\[JIT\] tid \d+;leaf;")

    @host_only
    def test_a_missing_map_is_explained(self):
        self.record_with_map(lambda path, address: None)
        self.assertIn("--perf-basic-prof", self.report().stderr)

    @host_only
    def test_a_link_is_followed_only_if_it_is_ours(self):
        for owner in (0, NOBODY):
            def link(path, address):
                (self.dir / "secret").write_text(f"{address} 8 secret\n")
                path.with_suffix(".new").symlink_to(self.dir / "secret")
                os.lchown(path.with_suffix(".new"), owner, owner)
                path.with_suffix(".new").rename(path)

            self.record_with_map(link)
            result = self.report()
            self.assertEqual(";secret;" in result.stdout, owner == 0)
            self.assertEqual("symbolic link" in result.stderr, owner != 0)

    @host_only
    def test_a_fifo_does_not_block(self):
        self.record_with_map(lambda path, address: os.mkfifo(path))
        self.assertIn("not a regular file", self.report().stderr)

    @host_only
    def test_node(self):
        require("node")
        script = """function innerScript() { return process.ppid + process.getuid(); }
                    function outerScript() { return innerScript() + 1; }
                    for (let i = 0; i < 20; i++) outerScript();
                    console.log(process.pid);"""
        pid = tpprof("record", "-e", "syscalls:sys_enter_getuid", "node", "--perf-basic-prof",
                     "--interpreted-frames-native-stack", "-e", script).stdout
        os.unlink(f"/tmp/perf-{int(pid)}.map")
        self.assertEqual(sum(count for stack, count in folded().items() if re.match(
            "_start;.*outerScript[^;]*;[^;]*innerScript", ";".join(stack))), 20)


TEMPLATES = """#include <algorithm>
#include <map>
#include <numeric>
#include <vector>
namespace shop {
template <typename T> struct Till {
    __attribute__((noinline)) long count(int round) {
        std::vector<T> items(3000);
        std::map<T, long> seen;
        std::iota(items.begin(), items.end(), round);
        std::sort(items.begin(), items.end(), [](T a, T b) { return a * 7919 % 101 < b * 7919 % 101; });
        for (T item : items) seen[item % 500] += item;
        return seen.size();
    }
};
}
int main() { long sum = 0; for (int i = 0; i < 200; i++) sum += shop::Till<long>().count(i); return !sum; }
"""


@live
@host_only
class Languages(Symbols):
    def compare_with_llvm(self, compiler):
        require("llvm-symbolizer", compiler)
        program = compile_program(TEMPLATES, "-O2", "-g", "-no-pie", compiler=compiler)
        tpprof("record", "-e", "cpu-clock:u", "-F", 10000, "--", program)
        ours = {}
        for sample in tpprof("script", "--json", env={"PATH": ""}).json_lines():
            chain, is_caller = [], False
            for frame in sample["stack"]:
                chain.append(frame)
                if not frame.get("inlined"):
                    if frame["dso"] == str(program) and frame.get("file"):
                        ours[int(frame["ip"], 16) - is_caller] = chain
                    chain, is_caller = [], True
        answers = json.loads(run("llvm-symbolizer", "--output-style=JSON", "--functions=short",
                                 "--obj", program, *map(hex, ours)).stdout)
        self.assertGreater(max(map(len, ours.values())), 3)
        for chain, answer in zip(ours.values(), answers):
            self.assertEqual([(Path(f["file"]).name, f.get("line") or 0) for f in chain],
                             [(Path(f["FileName"]).name, f["Line"]) for f in answer["Symbol"]])
            for frame, theirs in zip(chain, answer["Symbol"]):
                self.assertIn(theirs["FunctionName"].split("<")[0], frame["sym"])
        self.assertIn(";main;shop::Till<long>::count;", self.report().stdout)

    def test_inline_frames_from_gcc_are_llvm_symbolizers(self):
        self.compare_with_llvm("g++")

    def test_inline_frames_from_clang_are_llvm_symbolizers(self):
        self.compare_with_llvm("clang++")

    def test_both_rust_manglings(self):
        for mangled in ("_ZN4shop5count17h0123456789abcdefE", "_RNvCs1234_4shop5count"):
            self.assertEqual(self.only(program=build(mangled))[-2], "shop::count")

    def test_srcline_is_a_sort_key(self):
        tpprof("record", "-e", "cpu-clock:u", "--", compile_program(
            "int main(void)\n{\n for (volatile int i = 0; i < 30000000; i++);\n}\n", "-g"))
        rows = tpprof("report", "--json", "--no-children", "--sort", "srcline").json()["rows"]
        self.assertEqual(rows[0]["keys"]["srcline"], "program.c:3")

    @x86_64
    def test_plt_entries_of_each_linker(self):
        for flags in (["-Wl,-z,lazy"], ["-Wl,-z,now,-z,ibtplt"], ["-fuse-ld=gold"], ["-m32"]):
            program = build("original", "-no-pie", *flags)
            entry = re.search(r"(?m)^(\w+) <getppid@plt>:", run("objdump", "-d", program).stdout)[1]
            result = tpprof("record", "-e", f"mem:0x{entry}:x", "-c", 1, "--", program, status=None)
            if result.returncode:
                skip_optional("needs hardware breakpoints: " + result.stderr)
            self.assertRegex(";".join(*folded()), "^_start;.*;main;original;getppid@plt$")


@x86_64
class DamagedFiles(TestCase):
    def test_seeded_damage_to_every_section(self):
        packed = self.dir / "packed"
        run("objcopy", "--compress-debug-sections", workload("stack_shapes"), packed)
        for program in (workload("stack_shapes"), packed):
            survived = run(tool("damage_elf"), program, 0, 150).json()
            self.assertTrue(all(30 < count < 150 for count in survived.values()), survived)


@guest_only
class Modules(Symbols):
    def test_names_in_a_module(self):
        run("insmod", "/modules/loop.ko", status=None)
        add = "import fcntl; fcntl.ioctl(open('/dev/loop-control'), 0x4c80, 77)"
        tpprof("record", "-e", "kmem:kmalloc", "python3", "-ISc", add)
        self.assertRegex(self.report().stdout,
                         ";_start;.*;__(x64|arm64)_sys_ioctl;loop_control_ioctl;loop_add;")
        self.assertIn("[loop]", tpprof("script").stdout)


if __name__ == "__main__":
    main()
