/* Decoders for command lines, signals and the status of a child. */
#include <signal.h>
#include <sys/wait.h>

#include "shapes.h"

#define SIGNAL_COUNT 64
#define RESTORER_FLAG 0x04000000

/* clang-format off */
static const struct constant_set action_flags = FLAGS(
	{ RESTORER_FLAG, "SA_RESTORER" }, C(SA_ONSTACK), C(SA_RESTART), C(SA_NODEFER),
	C(SA_RESETHAND), C(SA_SIGINFO), C(SA_NOCLDSTOP), C(SA_NOCLDWAIT));
static const struct constant_set senders = CHOICE(
	C(SI_USER), C(SI_KERNEL), C(SI_QUEUE), C(SI_TIMER), C(SI_MESGQ), C(SI_ASYNCIO), C(SI_SIGIO),
	C(SI_TKILL));

/* What a positive si_code means depends on the signal. */
static const struct constant_set causes[] = {
	[SIGILL] = CHOICE(C(ILL_ILLOPC), C(ILL_ILLOPN), C(ILL_ILLADR), C(ILL_PRVOPC)),
	[SIGTRAP] = CHOICE(C(TRAP_BRKPT), C(TRAP_TRACE)),
	[SIGBUS] = CHOICE(C(BUS_ADRALN), C(BUS_ADRERR), C(BUS_OBJERR)),
	[SIGFPE] = CHOICE(C(FPE_INTDIV), C(FPE_INTOVF), C(FPE_FLTDIV), C(FPE_FLTINV)),
	[SIGSEGV] = CHOICE(C(SEGV_MAPERR), C(SEGV_ACCERR)),
	[SIGCHLD] = CHOICE(C(CLD_EXITED), C(CLD_KILLED), C(CLD_DUMPED), C(CLD_TRAPPED),
			   C(CLD_STOPPED), C(CLD_CONTINUED)),
	[SIGSYS] = CHOICE({ 1, "SYS_SECCOMP" }),
};
/* clang-format on */

/*
 * An argument that execve had to page in could not be copied at the enter, but the new stack has
 * it. For a script, the kernel has replaced the first argument there with several.
 */
static bool find_on_new_stack(const struct decoding *decoding, u32 index, u32 count,
			      struct field_text *string)
{
	struct piece line;
	const char *text, *end;
	u32 there = 0;

	if (!piece_find(decoding->call->copies, (struct piece_key){ .role = PIECE_COMMAND_LINE },
			&line) ||
	    line.head.flags)
		return false;
	text = (const char *)line.data;
	end = text + line.head.size;
	for (const char *at = text; at < end; at++)
		there += !*at;
	if (there < count || (!index && there != count))
		return false;
	for (u32 skip = there - count + index; skip--;)
		text += strlen(text) + 1;
	*string = (struct field_text){ text, .size = (u32)strlen(text) };
	return true;
}

void decode_argv(const struct decoding *decoding)
{
	u32 count = (u32)piece_integer(&decoding->piece, 0, 4), index = 0;
	struct piece item;

	write_open(decoding->to, NULL, '[');
	for (; index < MIN(count, UINT16_MAX) && find_part(decoding, PIECE_ITEM, index, &item);
	     index++) {
		struct field_text string = piece_text(&item);

		if (string.unreadable)
			find_on_new_stack(decoding, index, count, &string);
		write_string(decoding->to, NULL, string);
	}
	if (index < count)
		write_cut(decoding->to);
	write_close(decoding->to, ']');
}

void decode_environment(const struct decoding *decoding)
{
	u64 count = piece_integer(&decoding->piece, 0, 4);

	if (decoding->to->json) {
		write_open(decoding->to, NULL, '{');
		write_unsigned(decoding->to, "count", count);
		write_close(decoding->to, '}');
		return;
	}
	write_word(decoding->to, NULL, "%#llx /* %llu var%s */",
		   call_argument_value(decoding->call, decoding->piece.head.argument), count,
		   count == 1 ? "" : "s");
}

static void write_signal(struct value_writer *to, const char *name, int signal)
{
	write_word_begin(to, name);
	signal_print_name(signal, to->out);
	write_word_end(to);
}

/* [INT TERM], or for a set that has most signals those that it lacks: ~[KILL STOP]. */
static void write_sigset(struct value_writer *to, const char *name, u64 set)
{
	bool inverted = __builtin_popcountll(set) >= SIGNAL_COUNT * 2 / 3;
	AUTO(out_release) struct outbuf signal = { 0 };

	write_word_begin(to, name);
	out_str(to->out, inverted ? "~[" : "[");
	for (set = inverted ? ~set : set; set; set &= set - 1) {
		signal.size = 0;
		signal_print_name(__builtin_ctzll(set) + 1, &signal);
		out_str(to->out, out_cstr(&signal) + strlen("SIG"));
		out_str(to->out, set & (set - 1) ? " " : "");
	}
	out_char(to->out, ']');
	write_word_end(to);
}

void decode_sigset(const struct decoding *decoding)
{
	write_sigset(decoding->to, NULL, piece_integer(&decoding->piece, 0, 8));
}

void decode_sigset_and_size(const struct decoding *decoding)
{
	size_t word = word_size(decoding);
	struct piece set;

	write_open(decoding->to, NULL, '{');
	if (find_part(decoding, PIECE_ITEM, 0, &set) && piece_is_readable(&set))
		write_sigset(decoding->to, "sigmask", piece_integer(&set, 0, 8));
	else
		write_pointer(decoding->to, "sigmask", piece_integer(&decoding->piece, 0, word));
	write_unsigned(decoding->to, "sigsetsize", piece_integer(&decoding->piece, word, word));
	write_close(decoding->to, '}');
}

void decode_saved_mask(const struct decoding *decoding)
{
	write_open(decoding->to, NULL, '{');
	write_sigset(decoding->to, "mask", piece_integer(&decoding->piece, 0, 8));
	write_close(decoding->to, '}');
}

void decode_sigaction(const struct decoding *decoding)
{
	const struct piece *action = &decoding->piece;
	struct value_writer *to = decoding->to;
	size_t word = word_size(decoding);
	u64 handler = piece_integer(action, 0, word);
	u32 flags = (u32)piece_integer(action, word, 4);

	write_open(to, NULL, '{');
	if (handler <= 1)
		write_word(to, "sa_handler", handler ? "SIG_IGN" : "SIG_DFL");
	else
		write_pointer(to, "sa_handler", handler);
	write_sigset(to, "sa_mask", piece_integer(action, 3 * word, 8));
	write_constants(to, "sa_flags", &action_flags, flags);
	if (flags & RESTORER_FLAG)
		write_pointer(to, "sa_restorer", piece_integer(action, 2 * word, word));
	write_close(to, '}');
}

/* After the signal, an errno and a code comes a union, aligned to a word. */
static void write_siginfo(struct value_writer *to, const struct piece *info, size_t word)
{
	int signal = (int)piece_integer(info, 0, 4), code = (int)piece_integer(info, 8, 4);
	bool has_cause = code > 0 && code != SI_KERNEL && (size_t)signal < ARRAY_SIZE(causes) &&
			 causes[signal].choices;
	size_t rest = ALIGN_UP(12, word);
	bool has_rest = info->head.size > rest;
	int status = (int)piece_integer(info, rest + 8, 4);

	write_open(to, NULL, '{');
	if (signal) {
		write_signal(to, "si_signo", signal);
		write_constants(to, "si_code", has_cause ? &causes[signal] : &senders, (u32)code);
	}
	if (signal && has_rest &&
	    (code == SI_USER || code == SI_QUEUE || code == SI_TKILL || signal == SIGCHLD)) {
		write_signed(to, "si_pid", (s32)piece_integer(info, rest, 4));
		write_unsigned(to, "si_uid", piece_integer(info, rest + 4, 4));
	}
	if (has_rest && has_cause && signal != SIGCHLD)
		write_pointer(to, signal == SIGSYS ? "si_call_addr" : "si_addr",
			      piece_integer(info, rest, word));
	if (has_rest && has_cause && signal == SIGCHLD && code != CLD_EXITED)
		write_signal(to, "si_status", status);
	else if (has_rest && has_cause && (signal == SIGCHLD || signal == SIGSYS))
		write_signed(to, signal == SIGSYS ? "si_syscall" : "si_status",
			     signal == SIGSYS ? (s32)piece_integer(info, rest + word, 4) : status);
	write_close(to, '}');
}

void decode_siginfo(const struct decoding *decoding)
{
	write_siginfo(decoding->to, &decoding->piece, word_size(decoding));
}

void siginfo_print(struct byte_span info, bool json, struct outbuf *out)
{
	write_siginfo(&(struct value_writer){ .out = out, .json = json },
		      &(struct piece){ { .size = (u16)info.size }, info.data }, 8);
}

void decode_wait_status(const struct decoding *decoding)
{
	int status = (int)piece_integer(&decoding->piece, 0, 4);
	struct outbuf *out = decoding->to->out;

	if (decoding->to->json) {
		write_signed(decoding->to, NULL, status);
		return;
	}
	write_open(decoding->to, NULL, '[');
	if (WIFEXITED(status)) {
		out_printf(out, "{WIFEXITED(s) && WEXITSTATUS(s) == %d}", WEXITSTATUS(status));
	} else if (WIFCONTINUED(status)) {
		out_str(out, "{WIFCONTINUED(s)}");
	} else {
		out_str(out, WIFSTOPPED(status) ? "{WIFSTOPPED(s) && WSTOPSIG(s) == "
						: "{WIFSIGNALED(s) && WTERMSIG(s) == ");
		signal_print_name(WIFSTOPPED(status) ? WSTOPSIG(status) : WTERMSIG(status), out);
		out_str(out, WCOREDUMP(status) ? " && WCOREDUMP(s)}" : "}");
	}
	write_close(decoding->to, ']');
}
