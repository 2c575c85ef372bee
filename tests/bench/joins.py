"""usage: joins.py COMMAND...

Measures how often a joined stack is wrong. A preloaded library interrupts each thread of COMMAND
4,000 times a second of CPU time, has libgcc unwind the whole stack on the spot, and passes a hash of
it to a syscall that tpprof records. Fails if 0.1% of the joined stacks differ from libgcc's.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

WITNESS = r"""
#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static __thread __attribute__((tls_model("initial-exec"))) struct { int fd; void **pcs, *root; } own;

/* The innermost three are the handler, the trampoline and the interrupted pc. */
static void witness(int number)
{
    unsigned long hash = 0;
    int count;

    ioctl(own.fd, PERF_EVENT_IOC_DISABLE, 0);
    count = backtrace(own.pcs, 4096);
    for (int i = 3; i < count; i++)
        hash = (hash * 31 + (unsigned long)own.pcs[i]) % (1UL << 56);
    if (own.pcs[count - 1] == own.root) /* libgcc gives up on code without tables */
        syscall(SYS_readahead, -1L, hash, count - 3L);
    ioctl(own.fd, PERF_EVENT_IOC_ENABLE, 0);
}

static void arm(void)
{
    struct perf_event_attr attr = { PERF_TYPE_SOFTWARE, sizeof(attr), PERF_COUNT_SW_TASK_CLOCK,
                                    .sample_period = 250000, .exclude_kernel = 1 };

    own.pcs = calloc(4096, sizeof(void *));
    own.root = own.pcs[backtrace(own.pcs, 4096) - 1];
    own.fd = syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    fcntl(own.fd, F_SETOWN_EX, &(struct f_owner_ex){ F_OWNER_TID, gettid() });
    fcntl(own.fd, F_SETSIG, SIGPROF);
    fcntl(own.fd, F_SETFL, O_ASYNC);
}

static int (*real_main)(int, char **, char **);

static int begin(int count, char **arguments, char **environment)
{
    unsetenv("LD_PRELOAD");
    sigaction(SIGPROF, &(struct sigaction){ .sa_handler = witness, .sa_flags = SA_RESTART }, NULL);
    arm();
    return real_main(count, arguments, environ);
}

int __libc_start_main(void *main, int count, char **arguments, void *a, void *b, void *c, void *d)
{
    __typeof__(&__libc_start_main) real = dlsym(RTLD_NEXT, "__libc_start_main");

    real_main = main;
    return real(begin, count, arguments, a, b, c, d);
}

struct start { void *(*function)(void *), *argument; };

static void *run(void *argument)
{
    struct start *start = argument;
    void *result;

    arm();
    result = start->function(start->argument);
    close(own.fd);
    return result;
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attr, void *(*function)(void *),
                   void *argument)
{
    __typeof__(&pthread_create) real = dlsym(RTLD_NEXT, "pthread_create");
    struct start *start = malloc(sizeof(*start));

    *start = (struct start){ function, argument };
    return real(thread, attr, run, start);
}
"""


def is_right(sample: dict[str, Any]) -> bool:
    addresses = [int(frame["ip"], 16) for frame in sample["stack"]]
    count, digest = sample["fields"]["count"], 0
    for address in addresses[4:]:
        digest = (digest * 31 + address) % (1 << 56)
    return (len(addresses) - 4, digest) == (count, sample["fields"]["offset"])


def measure(command: list[str]) -> None:
    directory = os.getcwd()
    sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
    from harness import TPPROF, compile_program, tpprof  # type: ignore

    library = compile_program(WITNESS, "-O2", "-shared", "-fPIC", output="witness.so")
    # The size of the copy is that of CPU samples.
    tpprof("record", "-e", "syscalls:sys_enter_readahead", "--call-graph", "auto,63488",
           "env", "-C", directory, f"LD_PRELOAD={library}", *command)
    quality = tpprof("report", "--json", "--no-inline").json()["quality"]
    with subprocess.Popen([TPPROF, "script", "--json", "--no-inline"],
                          stdout=subprocess.PIPE) as script:
        wrong = sum(not is_right(json.loads(line)) for line in script.stdout or ()
                    if b'"[truncated]"' not in line)
    print(f"{quality['stacks']} stacks: {quality['truncated_stacks']} truncated, "
          f"{quality['joined_stacks']} joined, {wrong} wrong")
    if wrong * 1000 >= max(quality["joined_stacks"], 1):
        sys.exit("joins: too many are wrong")


measure(sys.argv[1:])
