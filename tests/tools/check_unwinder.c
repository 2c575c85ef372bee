/*
 * Holds the unwinder to a second opinion on a real program, and prints the score as JSON.
 *
 *	check_unwinder steps COMMAND...		at every instruction, against the calls seen so far
 *	check_unwinder all-steps COMMAND...	the same through the dynamic loader too
 *	check_unwinder libunwind COMMAND...	at random moments, against libunwind-ptrace
 */
#include <dlfcn.h>
#include <libunwind.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <unistd.h>

#include "tests/unit/tracee.h"

#ifdef __x86_64__

#define MAX_FRAMES 4096
#define COMPLAINTS_SHOWN 10

struct call {
	u64 return_address;
	u64 slot; /* the call is over once sp is above this */
};

struct check {
	struct tracee *tracee;
	struct unwinder *unwinder;
	VEC(struct call) calls;
	u64 ours[MAX_FRAMES], theirs[MAX_FRAMES];
	u32 our_count, their_count;
	u64 stacks, equal, longer, cut, wrong;
};

static void print_stack(struct check *check, const char *title, const u64 *ips, u32 count)
{
	fprintf(stderr, "  %s:", title);
	for (u32 i = 0; i < MIN(count, 12); i++) {
		struct unwind_mapping mapping;

		if (tracee_find_mapping(check->tracee, ips[i], &mapping))
			fprintf(stderr, " %s+%llx", binary_short_name(mapping.binary),
				ips[i] - mapping.start + mapping.offset);
		else
			fprintf(stderr, " %llx", ips[i]);
	}
	fputc('\n', stderr);
}

/* Around a signal the unwinder adds 1, so that each address can be named alike. */
static bool frames_agree(const struct check *check)
{
	for (u32 i = 0; i < MIN(check->our_count, check->their_count); i++)
		if (check->ours[i] - check->theirs[i] > (i != 0))
			return false;
	return true;
}

static void compare(struct check *check, u32 stack_room)
{
	struct unwind_input input = tracee_sample(check->tracee, stack_room, MAX_FRAMES);
	enum stack_cut cut = unwind(check->unwinder, &input, check->ours, &check->our_count);
	u64 *verdict;

	if (!frames_agree(check) || (!cut && check->our_count < check->their_count))
		verdict = &check->wrong;
	else if (cut)
		verdict = &check->cut;
	else
		verdict = check->our_count > check->their_count ? &check->longer : &check->equal;
	check->stacks++;
	if (++*verdict <= COMPLAINTS_SHOWN && verdict != &check->equal) {
		fprintf(stderr, "stacks differ (cut for reason %d)\n", cut);
		print_stack(check, "unwound", check->ours, check->our_count);
		print_stack(check, "wanted ", check->theirs, check->their_count);
	}
}

/* Tells a call by its effect, so that no instruction decoder is shared with the unwinder. */
static void track_calls(struct check *check, u64 old_pc, u64 old_sp, bool got_signal)
{
	const struct tracee *tracee = check->tracee;
	u64 sp = tracee->regs.rsp, word = tracee_word_size(tracee), top = 0;

	while (check->calls.count && vec_last(&check->calls).slot < sp)
		check->calls.count--;
	if (!got_signal && sp != old_sp - word)
		return;
	tracee_read(tracee, sp, &top, word);
	if (got_signal)
		vec_push(&check->calls, (struct call){ old_pc, old_sp - word });
	if (got_signal || (top - old_pc - 1 < 15 && top != tracee->regs.rip))
		vec_push(&check->calls, (struct call){ top, sp });
}

static void check_steps(struct check *check)
{
	struct tracee *tracee = check->tracee;

	for (;;) {
		u64 pc = tracee->regs.rip, sp = tracee->regs.rsp;
		bool got_signal = tracee->signal;

		check->theirs[0] = pc;
		check->their_count = 1;
		for (size_t i = check->calls.count; i-- && check->their_count < MAX_FRAMES;)
			check->theirs[check->their_count++] = check->calls.items[i].return_address;
		/* The CFI of i386's _start also covers a helper that it calls, as if that were a
		 * root. */
		if (check->stacks || check->calls.count > 1)
			compare(check, 16384);
		if (!tracee_resume(tracee, PTRACE_SINGLESTEP))
			return;
		track_calls(check, pc, sp, got_signal);
	}
}

/* A fresh view each time: libunwind would keep what it knew of a library that has gone. */
static void ask_libunwind(struct check *check, void *library)
{
	void *(*create)(pid_t) = (void *(*)(pid_t))dlsym(library, "_UPT_create");
	void (*destroy)(void *) = (void (*)(void *))dlsym(library, "_UPT_destroy");
	unw_addr_space_t space = unw_create_addr_space(dlsym(library, "_UPT_accessors"), 0);
	void *process = create(check->tracee->pid);
	unw_cursor_t cursor;
	unw_word_t pc;

	check->their_count = 0;
	for (int more = !unw_init_remote(&cursor, space, process);
	     more > 0 && check->their_count < MAX_FRAMES && !unw_get_reg(&cursor, UNW_REG_IP, &pc);
	     more = unw_step(&cursor)) {
		unw_proc_info_t procedure;

		check->theirs[check->their_count++] = pc;
		/* Without CFI it guesses, and its guesses are no opinion to go by. */
		if (unw_get_proc_info(&cursor, &procedure) ||
		    procedure.end_ip == procedure.start_ip + 1)
			break;
	}
	destroy(process);
	unw_destroy_addr_space(space);
}

static void check_against_libunwind(struct check *check)
{
	void *library = dlopen("libunwind-ptrace.so.0", RTLD_LAZY);
	struct tracee *tracee = check->tracee;

	if (!library) {
		fprintf(stderr, "%s\n", dlerror());
		exit(1);
	}
	for (;;) {
		tracee_continue(tracee, PTRACE_CONT);
		usleep(200);
		kill(tracee->pid, SIGSTOP);
		if (!tracee_wait(tracee))
			return;
		tracee_read_mappings(tracee);
		ask_libunwind(check, library);
		compare(check, TRACEE_STACK_COPY);
	}
}

int main(int argc, char **argv)
{
	struct unwind_counts counts;
	struct check *check;

	if (argc < 3)
		return 2;
	check = mem_new(struct check);
	check->tracee = tracee_new(argv + 2);
	check->unwinder = unwinder_new();
	if (!strcmp(argv[1], "steps"))
		tracee_run_to_entry(check->tracee);
	if (!strcmp(argv[1], "libunwind"))
		check_against_libunwind(check);
	else
		check_steps(check);
	counts = unwinder_counts(check->unwinder);
	printf("{\"stacks\": %llu, \"equal\": %llu, \"longer\": %llu, \"cut\": %llu, \"wrong\": "
	       "%llu, "
	       "\"by_table\": %llu, \"by_libunwind\": %llu, \"by_frame_pointer\": %llu}\n",
	       check->stacks, check->equal, check->longer, check->cut, check->wrong,
	       counts.by_table, counts.by_libunwind, counts.by_frame_pointer);
	unwinder_free(check->unwinder);
	tracee_free(check->tracee);
	vec_release(&check->calls);
	free(check);
	return 0;
}

#else

int main(void)
{
	fputs("this check knows only x86-64\n", stderr);
	return 1;
}

#endif
