/* The built-in keys. A new one is a function and a row here, and a paragraph in report's manual. */
#include "lib/query/fields.h"
#include "tpprof/interval/function.h"
#include "tpprof/interval/locks.h"

static struct stacks *stacks_of(const struct key_reader *reader)
{
	return session_stacks(reader->session);
}

static struct outbuf *new_text(struct key_reader *reader)
{
	reader->text.size = 0;
	return &reader->text;
}

struct datum datum_of_function(const struct stacks *stacks, u32 function)
{
	struct datum name = datum_of_text(stacks_function(stacks, function)->name);

	name.number = (u64)function + 1;
	return name;
}

static struct datum read_sym(struct key_reader *reader, u32 frame)
{
	return datum_of_function(stacks_of(reader),
				 stacks_frame(stacks_of(reader), frame)->function);
}

static struct datum read_dso(struct key_reader *reader, u32 frame)
{
	const struct function *function = frame_function(stacks_of(reader), frame);

	return function->kind == FRAME_LABEL ? NO_VALUE : datum_of_text(function->dso);
}

static struct datum read_srcfile(struct key_reader *reader, u32 frame)
{
	const char *file = stacks_frame(stacks_of(reader), frame)->file;

	return datum_of_text(file ? path_basename(file) : NULL);
}

static struct datum read_srcline(struct key_reader *reader, u32 id)
{
	const struct frame *frame = stacks_frame(stacks_of(reader), id);

	if (!frame->file)
		return NO_VALUE;
	out_printf(new_text(reader), "%s:%u", path_basename(frame->file), frame->line);
	return datum_of_buffer(&reader->text);
}

static struct datum read_symoff(struct key_reader *reader, u32 id)
{
	const struct frame *frame = stacks_frame(stacks_of(reader), id);

	out_str(new_text(reader), frame->symbol ?: frame_function(stacks_of(reader), id)->name);
	if (frame->symbol || frame->offset)
		out_printf(&reader->text, "+0x%llx", frame->offset);
	return datum_of_buffer(&reader->text);
}

static struct datum read_caller(struct key_reader *reader, const struct sample *sample)
{
	u32 frame = stack_caller(stacks_of(reader), sample->stack);

	return datum_of_text(frame == NO_FRAME ? NULL
					       : frame_function(stacks_of(reader), frame)->name);
}

static struct datum read_stack(struct key_reader *reader, const struct sample *sample)
{
	struct id_list frames = stack_shown_frames(stacks_of(reader), sample->stack);
	struct outbuf *text = new_text(reader);

	for (u32 i = frames.count; i--;) {
		out_str(text, frame_function(stacks_of(reader), frames.ids[i])->name);
		out_str(text, i ? ";" : "");
	}
	return datum_of_buffer(text);
}

static struct datum read_event(struct key_reader *reader, const struct sample *sample)
{
	return datum_of_text(session_events(reader->session).items[sample->event].name);
}

/* A call is also the event "syscalls:NAME" that it would be by itself. */
static struct datum read_own_event(struct key_reader *reader, const struct sample *sample)
{
	if (!sample->type->has_results || !sample->syscall)
		return NO_VALUE;
	out_str(new_text(reader), SYSCALL_PREFIX);
	out_str(&reader->text, sample->syscall->name);
	return datum_of_buffer(&reader->text);
}

static struct datum read_comm(UNUSED struct key_reader *reader, const struct sample *sample)
{
	return datum_of_text(sample->comm);
}

static struct datum read_syscall(UNUSED struct key_reader *reader, const struct sample *sample)
{
	return datum_of_text(sample->syscall ? sample->syscall->name : NULL);
}

static struct datum read_function(UNUSED struct key_reader *reader, const struct sample *sample)
{
	return datum_of_text(sample->function);
}

static bool has_functions(const struct event *event)
{
	return event->type->has_functions;
}

static const char *syscall_name_at(size_t index)
{
	return syscall_at(index) ? syscall_at(index)->name : NULL;
}

static bool has_syscalls_or_waits(const struct event *event)
{
	return event->has_syscalls || event->type->has_waits;
}

struct datum datum_of_errno(int errnum)
{
	struct datum datum = datum_of_text(errno_name(errnum));

	if (!errnum)
		return NO_VALUE;
	datum.kind = datum.kind ?: DATUM_UNSIGNED;
	datum.number = (u64)errnum;
	return datum;
}

static struct datum read_errno(UNUSED struct key_reader *reader, const struct sample *sample)
{
	return datum_of_errno(sample->errnum);
}

/* Success is errno 0. */
static struct datum read_success(UNUSED struct key_reader *reader, const struct sample *sample)
{
	return sample->has_ret && !sample->errnum ? datum_of_number(DATUM_UNSIGNED, 0) : NO_VALUE;
}

static const char *errno_name_at(size_t index)
{
	return errno_name((int)index);
}

static bool has_syscalls(const struct event *event)
{
	return event->has_syscalls;
}

static const char *state_name_at(size_t index)
{
	static const char *const names[] = { "running", "blocked", "preempted" };

	return index < ARRAY_SIZE(names) ? names[index] : NULL;
}

static struct datum read_state(UNUSED struct key_reader *reader, const struct sample *sample)
{
	return datum_of_text(state_name_at(sample->state));
}

static bool has_waits(const struct event *event)
{
	return event->type->has_waits;
}

static struct datum read_waker(UNUSED struct key_reader *reader, const struct sample *sample)
{
	return datum_of_text(sample->wakeup.waker);
}

static struct datum read_run_queue(UNUSED struct key_reader *reader, const struct sample *sample)
{
	return sample->wakeup.time ? datum_of_number(DATUM_UNSIGNED, sample_run_queue(sample))
				   : NO_VALUE;
}

static struct datum read_lock(struct key_reader *reader, const struct sample *sample)
{
	if (!sample->lock.address)
		return NO_VALUE;
	lock_write_name(new_text(reader), &sample->lock);
	return datum_of_buffer(&reader->text);
}

static struct datum read_pid(UNUSED struct key_reader *reader, const struct sample *sample)
{
	return datum_of_id(sample->pid);
}

static struct datum read_tid(UNUSED struct key_reader *reader, const struct sample *sample)
{
	return datum_of_id(sample->tid);
}

static struct datum read_ppid(UNUSED struct key_reader *reader, const struct sample *sample)
{
	return sample->process && sample->process->ppid ? datum_of_id((s32)sample->process->ppid)
							: NO_VALUE;
}

static struct datum read_cmdline(struct key_reader *reader, const struct sample *sample)
{
	if (sample->process && sample->process->cmdline)
		return datum_of_text(sample->process->cmdline);
	print_command_line(new_text(reader), NULL, sample->comm);
	return datum_of_buffer(&reader->text);
}

static struct datum read_cgroup(UNUSED struct key_reader *reader, const struct sample *sample)
{
	return datum_of_text(sample->process ? sample->process->cgroup : NULL);
}

static struct datum read_cpu(UNUSED struct key_reader *reader, const struct sample *sample)
{
	return datum_of_id(sample->cpu);
}

static struct datum read_host(UNUSED struct key_reader *reader, const struct sample *sample)
{
	return datum_of_text(sample->host);
}

static struct datum read_ret(UNUSED struct key_reader *reader, const struct sample *sample)
{
	bool is_address = sample->type->has_functions
				  ? function_result_is_address(sample)
				  : sample->syscall && sample->syscall->result == VALUE_POINTER &&
					    !sample->errnum;

	if (!sample->has_ret)
		return NO_VALUE;
	return datum_of_number(is_address ? DATUM_POINTER : DATUM_SIGNED, (u64)sample->ret);
}

static struct datum read_file(struct key_reader *reader, const struct sample *sample)
{
	const char *file = sample_file(sample), *inode = file ? strstr(file, ":[") : NULL;

	/* A lone enter has its path, but nothing follows descriptors for it. */
	if (!sample->type->has_durations)
		return read_path_argument(reader, sample, NULL);
	reader->met_cut_string |= file && ends_with(file, FIELD_CUT_MARK);
	if (!inode || *file == '/' || !ends_with(file, "]"))
		return datum_of_text(file);
	/* /proc writes "pipe:[123]", whose brackets would have to be escaped in a glob. */
	out_printf(new_text(reader), "%.*s:%.*s", (int)(inode - file), file,
		   (int)strlen(inode) - (int)strlen(":[]"), inode + strlen(":["));
	return datum_of_buffer(&reader->text);
}

static struct datum read_path(struct key_reader *reader, const struct sample *sample)
{
	return read_path_argument(reader, sample, "(not recorded)");
}

static struct datum read_duration(UNUSED struct key_reader *reader, const struct sample *sample)
{
	return sample_is_timed(sample) ? datum_of_number(DATUM_UNSIGNED, sample->duration)
				       : NO_VALUE;
}

static struct datum read_began(UNUSED struct key_reader *reader, const struct sample *sample)
{
	return datum_of_number(DATUM_UNSIGNED, sample->time);
}

static struct datum read_period(UNUSED struct key_reader *reader, const struct sample *sample)
{
	return datum_of_number(DATUM_UNSIGNED, sample->period);
}

static struct datum read_unfinished(UNUSED struct key_reader *reader, const struct sample *sample)
{
	return datum_of_number(DATUM_UNSIGNED, sample_is_unfinished(sample));
}

/* clang-format off */
const struct key_def key_table[] = {
	{ "sym", "function,symbol,func", "Symbol", "the function",
	  KEY_OF_FRAME, KEY_TEXT | KEY_ZOOMS, .read_frame = read_sym },
	{ "dso", "binary", "Shared Object", "the program or library",
	  KEY_OF_FRAME, KEY_TEXT | KEY_ZOOMS, .read_frame = read_dso },
	{ "srcline", NULL, "Source:Line", "the source file and line",
	  KEY_OF_FRAME, KEY_TEXT, DETAIL_LINES, .read_frame = read_srcline },
	{ "srcfile", NULL, "Source File", "the source file",
	  KEY_OF_FRAME, KEY_TEXT | KEY_YIELDS, DETAIL_LINES, .read_frame = read_srcfile },
	{ "symoff", NULL, "Symbol Offset", "the symbol, and the offset in it",
	  KEY_OF_FRAME, KEY_TEXT | KEY_YIELDS, DETAIL_OFFSETS, .read_frame = read_symoff },
	{ "caller", NULL, "Caller", "the innermost function outside the kernel, libc and the runtime",
	  KEY_OF_STACK, KEY_TEXT | KEY_YIELDS | KEY_ZOOMS, .read = read_caller },
	{ "stack", NULL, "Stack", "the whole stack; in --where, any function on it",
	  KEY_OF_STACK, KEY_TEXT | KEY_YIELDS, .read = read_stack, .read_frame = read_sym },
	{ "event", NULL, NULL, "the event's name",
	  KEY_IN_ENTRY, KEY_TEXT, .read = read_event, .read_other = read_own_event },
	{ "comm", "command", "Command", "the thread's name",
	  KEY_IN_ENTRY, KEY_TEXT | KEY_ZOOMS, .read = read_comm },
	{ "syscall", NULL, "Syscall", "the syscall, or the one that a wait is in",
	  KEY_IN_ENTRY, KEY_TEXT | KEY_ZOOMS, .read = read_syscall, .value_at = syscall_name_at,
	  .applies = has_syscalls_or_waits },
	{ "function", NULL, "Function", "the probed function, or the one that a wait or syscall is in",
	  KEY_IN_ENTRY, KEY_TEXT | KEY_YIELDS | KEY_AT_END | KEY_ZOOMS, .read = read_function,
	  .applies = has_functions },
	{ "errno", NULL, NULL, "why the call failed",
	  KEY_IN_ENTRY, KEY_TEXT | KEY_AT_END | KEY_ZOOMS, .read = read_errno,
	  .read_other = read_success, .value_at = errno_name_at, .applies = has_syscalls },
	{ "state", NULL, NULL, "running, blocked or preempted",
	  KEY_IN_ENTRY, KEY_TEXT, .read = read_state, .value_at = state_name_at,
	  .applies = has_waits },
	{ "pid", "tgid", NULL, "the process", KEY_OF_THREAD, .read = read_pid },
	{ "tid", "thread", NULL, "the thread", KEY_OF_THREAD, KEY_ZOOMS, .read = read_tid },
	{ "cmdline", NULL, "Command Line", "the process's arguments, joined by spaces",
	  KEY_ON_REQUEST, KEY_TEXT | KEY_YIELDS | KEY_NEEDS_FACTS, .read = read_cmdline },
	{ "ppid", NULL, NULL, "the process that started it",
	  KEY_ON_REQUEST, KEY_YIELDS | KEY_NEEDS_FACTS, .read = read_ppid },
	{ "cgroup", NULL, NULL, "the process's cgroup",
	  KEY_ON_REQUEST, KEY_TEXT | KEY_YIELDS | KEY_NEEDS_FACTS, .read = read_cgroup },
	{ "cpu", NULL, NULL, "the CPU", KEY_ON_REQUEST, .read = read_cpu },
	{ "host", "hostname", NULL, "the machine", KEY_ON_REQUEST, KEY_TEXT, .read = read_host },
	{ "ret", NULL, NULL, "the call's result",
	  KEY_ON_REQUEST, KEY_AT_END | KEY_READS_FIELD, .read = read_ret },
	{ "file", NULL, "File", "the call's path, or else what its descriptor refers to",
	  KEY_ON_REQUEST, KEY_TEXT | KEY_NEEDS_FILES | KEY_YIELDS, .read = read_file },
	{ "lock", NULL, "Lock", "the variable that holds a futex word, or else its address",
	  KEY_ON_REQUEST, KEY_TEXT | KEY_NEEDS_FILES | KEY_YIELDS, .read = read_lock },
	{ "waker", NULL, "Waker", "the thread that ended the wait, or [timer], [disk] and so on",
	  KEY_ON_REQUEST, KEY_TEXT | KEY_AT_END | KEY_YIELDS, .read = read_waker },
	{ "run_queue", NULL, NULL, "the time from a wait's wake-up until its thread ran",
	  KEY_ON_REQUEST, KEY_AT_END | KEY_YIELDS, .read = read_run_queue },
	{ "path", NULL, NULL, "the call's first path argument",
	  KEY_ON_REQUEST, KEY_TEXT | KEY_READS_FIELD, .read = read_path },
	{ "duration", NULL, NULL, "how long the call, wait or pair took",
	  KEY_ON_REQUEST, KEY_AT_END | KEY_READS_FIELD, .read = read_duration },
	{ "began", NULL, NULL, "when it began, in nanoseconds of the recording's clock",
	  KEY_ON_REQUEST, .read = read_began },
	{ "period", NULL, NULL, "the events that a sample stands for",
	  KEY_ON_REQUEST, .read = read_period },
	{ "unfinished", NULL, NULL, "1 if it was still under way at the end",
	  KEY_ON_REQUEST, KEY_AT_END, .read = read_unfinished },
	{ NULL, NULL, NULL, "any field of a tracepoint, or argument of a syscall",
	  KEY_ON_REQUEST, KEY_READS_FIELD, .read = read_argument },
};
/* clang-format on */
