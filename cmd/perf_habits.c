/* What perf and strace have and tpprof lacks. It is consulted only after tpprof's own tables. */
#include "cmd/perf_habits.h"

#include "tpprof/base/words.h"

/* Both lists are separated by spaces. */
struct habit {
	const char *commands;
	const char *options;
	const char *advice;
};

#define USE_PERF "perf reads tpprof's recordings, and tpprof reads perf's"

/* clang-format off */
static const struct habit perf_commands[] = {
	{ "annotate", NULL, "press 'a' in 'tpprof report' for a function's source" },
	{ "archive buildid-cache", NULL, "a recording carries the names that it needs: copy the file" },
	{ "evlist buildid-list", NULL, "use 'tpprof report --header'" },
	{ "data inject", NULL, "'tpprof export' converts recordings" },
	{ "sched", NULL, "use 'tpprof record --off-cpu', or record -e 'sched:*'" },
	{ "timechart", NULL, "use 'tpprof export --format trace-event'" },
	{ "kmem", NULL, "use 'tpprof record -e kmem:kmalloc' and 'report --weight bytes_alloc'" },
	{ "lock", NULL, "use 'tpprof record -e syscalls:futex', or --off-cpu" },
	{ "kwork", NULL, "'tpprof report --pair START,END' times any two tracepoints" },
	{ "probe", NULL, "add the probe with perf, then name it: tpprof record -e GROUP:NAME" },
	{ "bench c2c config daemon ftrace iostat kallsyms kvm mem test", NULL, USE_PERF },
	{ 0 },
};

/* The first row that matches speaks. */
static const struct habit perf_options[] = {
	{ "record", "-z --compression-level", "recordings are compressed unless you give --no-compress" },
	{ "record", "-R --raw-samples -T --timestamp -P --period --sample-cpu --sample-identifier",
	  "leave it out: samples always carry the time, CPU, period and tracepoint fields" },
	{ "record", "--no-bpf-event -B --no-buildid -N --no-buildid-cache --buildid-all --buildid-mmap",
	  "leave it out: tpprof uses no BPF and keeps no build-id cache" },
	{ "record", "-k --clockid", "leave it out: the clock is always CLOCK_MONOTONIC" },
	{ "record", "--threads --aio --affinity --mmap-flush -r --realtime --no-buffering",
	  "leave it out: one thread does nothing but drain the rings, which -m enlarges" },
	{ "record top stat", "--all-user --all-kernel", "add :u or :k to the event, as in -e cpu-clock:u" },
	{ "record stat", "--group", "write the group in braces: -e '{a,b}'" },
	{ "stat", "-g", "write the group in braces: -e '{a,b}'" },
	{ "record", "--switch-events", "use --off-cpu" },
	{ "record", "--overwrite --tail-synthesize -S --snapshot --max-size",
	  "--switch-output with --switch-max-files keeps the recent past" },
	{ "record top trace", "-u --uid", "name the processes with -p, or their cgroup with -G" },
	{ "record", "--exclude-perf", "leave it out: tpprof never records itself" },
	{ "record top", "-b --branch-any -j --branch-filter",
	  "tpprof reads files with branch stacks but does not record them" },
	{ "record", "-d --data --phys-data --data-page-size --code-page-size -W --weight -I --intr-regs "
	  "--user-regs --transaction --running-time --namespaces --all-cgroups --kcore -n --no-samples "
	  "-s --stat -D --delay --per-thread --control --dry-run --strict-freq --synth "
	  "--kernel-callchains --user-callchains --timestamp-filename --timestamp-boundary "
	  "--switch-output-event --proc-map-timeout --num-thread-synthesize --debuginfod --vmlinux "
	  "--clang-opt --clang-path",
	  USE_PERF },
	{ "stat", "-M --metrics --topdown --metric-only -T --transaction --smi-cost",
	  "name the counters with -e; 'tpprof list' shows them" },
	{ "stat", "--per-socket --per-core --per-die --per-node", "-A gives a row a CPU" },
	{ "stat", "--log-fd", "use -o /dev/fd/N" },
	{ "stat", "-B --big-num --no-big-num", "-x and --json print plain numbers" },
	{ "stat", "-D --delay -n --null --pre --post -S --sync --table --interval-clear --summary "
	  "--for-each-cgroup --no-merge -b --bpf-prog --bpf-counters --control --iostat --cputype "
	  "--hybrid-merge --metric-no-group --metric-no-merge --no-csv-summary --percore-show-thread "
	  "--td-level", NULL },
	{ "report script diff export", "-f --force", "leave it out: tpprof reads a file whoever owns it" },
	{ "report script top diff", "-k --vmlinux --kallsyms -m --modules --ignore-vmlinux",
	  "tpprof's recordings carry their kernel names; --symfs gives another root" },
	{ "report script diff", "-D --dump-raw-trace", "use 'tpprof script --json', or 'perf report -D'" },
	{ "report", "-G --inverted", "use -g caller or -g callee" },
	{ "report script", "--header --header-only -I --show-info", "use 'tpprof report --header'" },
	{ "report top diff", "-t --field-separator -F --fields -w --column-widths --show-total-period",
	  "--sort chooses the columns, and --json suits programs" },
	{ "report", "--gtk --stdio2", "use --tui, or 'tpprof export --format html'" },
	{ "report", "-T --threads", "use --sort comm,tid" },
	{ "report top", "--hierarchy", "use the top-down view, or --sort with several keys" },
	{ "report", "-p --parent -x --exclude-other --symbol-filter", "select with --symbols or --where" },
	{ "report script", "--itrace --insn-trace --call-trace --call-ret-trace --xed",
	  "'tpprof script --aux=branches' decodes Intel PT samples" },
	{ "report script top", "--inline --demangle --demangle-kernel", "leave it out: it is the default" },
	{ "report", "-b --branch-stack --branch-history --mem-mode --group --no-demangle "
	  "-U --hide-unresolved --stats --tasks --mmaps --percentage --raw-trace --source --asm-raw "
	  "--objdump -M --disassembler-style --show-cpu-utilization --stdio-color --samples "
	  "--socket-filter --switch-on --switch-off --total-cycles --ignore-callees --skip-empty "
	  "--disable-order --full-source-path --group-sort-idx --ns --percent-type --prefix --prefix-strip "
	  "--pretty --show-on-off-events --show-ref-call-graph --stitch-lbr --time-quantum",
	  USE_PERF },
	{ "script", "-s --script -g --gen-script -l --list --dlfilter",
	  "pipe 'tpprof script --json' into your program" },
	{ "script", "--reltime --deltatime", "--json gives times in nanoseconds" },
	{ "script", "--show-task-events --show-mmap-events --show-switch-events --show-lost-events "
	  "--show-round-events --show-namespace-events --show-kernel-path -L --Latency "
	  "--per-event-dump --full-source-path --switch-on --switch-off --no-demangle --addr-range "
	  "-a --all-cpus --debug-mode --dlarg --dump-unsorted-raw-trace --graph-function --guest-code "
	  "--guestkallsyms --guestmodules --guestmount --guestvmlinux --list-dlfilters --max-blocks "
	  "--show-bpf-events --show-cgroup-events --show-on-off-events --show-text-poke-events "
	  "--stitch-lbr --stop-bt", USE_PERF },
	{ "trace", "-S --with-summary --errno-summary", "use -s, which counts errors by errno" },
	{ "trace", "--failure", "use --failed" },
	{ "trace", "--call-graph --min-stack", "use -k" },
	{ "trace", "-F --pf --event --no-syscalls --sched", "use 'tpprof record -e EVENT' and 'tpprof script'" },
	{ "trace", "--max-events --filter-pids --sort-events --comm --time --tool_stats "
	  "--print-sample --kernel-syscall-graph -D --delay --filter --force "
	  "--libtraceevent_print --map-dump --proc-map-timeout --show-on-off-events --switch-off "
	  "--switch-on --syscalls", NULL },
	{ "top", "-K --hide_kernel_symbols -U --hide_user_symbols", "add :u or :k to the event" },
	{ "top", "--comms --dsos --symbols", "use --where, as in --where 'comm == make'" },
	{ "top", "-z --zero -f --count-filter --overwrite -r --realtime --sym-annotate -n "
	  "--show-nr-samples --all-cgroups --asm-raw -M --disassembler-style -D --dump-symtab --force "
	  "--group --group-sort-idx --ignore-callees --namespaces --no-bpf-event --objdump --tui "
	  "--num-thread-synthesize --percent-limit --percentage --prefix --prefix-strip --raw-trace "
	  "--proc-map-timeout --show-on-off-events --source --stitch-lbr --switch-off --switch-on",
	  "press ? in 'tpprof top' for what it offers" },
	{ "diff", "--compute --cycles-hist --stream -b --baseline-only -p --period --formula --order --percentage",
	  "tpprof diff shows absolute and relative change together" },
	{ "list", "-d --desc --no-desc --long-desc --details --deprecated --cputype --debug",
	  "use -v or --json" },
	{ "stat record report script trace top diff", "-v --verbose -q --quiet",
	  "leave it out; 'tpprof doctor' explains what this machine allows" },
	{ 0 },
};

static const struct habit strace_options[] = {
	{ "trace", "-f --follow-forks", "leave it out: children and threads are always followed" },
	{ "trace", "-c --summary-only -w", "use -s" },
	{ "trace", "-Z --failed-only", "use --failed" },
	{ "trace", "--stack-traces", "use -k" },
	{ "trace", "-T --syscall-times -r -y --decode-fds",
	  "leave it out: times, durations and the paths of descriptors are always shown" },
	{ "trace", "--trace", "use -e" },
	{ 0 },
};
/* clang-format on */

static bool is_listed(const char *list, const char *word)
{
	struct words words = { 0 };
	bool found;

	words_split(&words, list, " ");
	found = words_contain(&words, word);
	words_release(&words);
	return found;
}

static const struct habit *find_habit(const struct habit *habit, const char *command,
				      const char *option)
{
	for (; habit->commands; habit++)
		if (is_listed(habit->commands, command) &&
		    (!option || is_listed(habit->options, option)))
			return habit;
	return NULL;
}

struct error *explain_perf_command(const char *command)
{
	const struct habit *habit = find_habit(perf_commands, command, NULL);

	if (!habit)
		return NULL;
	return error_remedy(error_usage("'%s' is a perf command that tpprof lacks", command), "%s",
			    habit->advice);
}

struct error *explain_perf_option(const char *command, const char *option)
{
	const struct habit *of_strace = find_habit(strace_options, command, option);
	const struct habit *habit = of_strace ?: find_habit(perf_options, command, option);
	struct error *error;

	if (!habit)
		return NULL;
	error = error_usage("%s is %s option that tpprof %s lacks", option,
			    of_strace ? "an strace" : "a perf", command);
	if (!habit->advice)
		return error_remedy(error, "'tpprof %s --help' lists the options", command);
	return error_remedy(error, "%s", habit->advice);
}
