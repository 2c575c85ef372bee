/* Finds the walk that belongs to a sample, and merges its frames into the native stack. */
#include "python.h"

#include <stddef.h>

#include "module.h"
#include "tpprof/base/map.h"
#include "tpprof/base/units.h"
#include "tpprof/base/words.h"
#include "tpprof/symbol/language.h"
#include "tpprof/syscall/tracepoints.h"

/* A walk is microseconds from its sample, unless the whole machine was held up in between. */
#define SURELY_SAME_SAMPLE (50 * NSEC_PER_USEC)
#define POSSIBLY_SAME_SAMPLE (5 * NSEC_PER_MSEC)
#define POSSIBLY_SAME_SYSCALL (100 * NSEC_PER_MSEC)
#define EVENTS_TOLD_APART 16
#define VOTES_MAX 16
#define BEYOND_STACK UINT32_MAX

struct known_code {
	char *name, *file;
	u32 minor, first_line;
	u8 *lines;
	size_t lines_size;
	struct map addresses; /* by instruction */
};

struct known_thread {
	VEC(struct python_walk *) walks; /* oldest first; each is cut off after its frames */
	size_t first;                    /* those before it have been freed */
	struct python_walk *asleep;
};

struct watched_interpreter {
	const struct runtime_context *context;
	struct map codes, threads;
	/*
	 * Whether the kernel takes a sample's time before or after it runs the program depends on
	 * its version and on the event. Above 0, most walks have been just after their samples.
	 */
	int votes[EVENTS_TOLD_APART];
	VEC(u64) merged;
	VEC(u32) hosts; /* for each Python frame, the index of the native frame that runs it */
	u64 gil_label;
};

static void *process_new(const struct runtime_context *context, s32 pid,
			 const struct mmap_record *mmap)
{
	struct watched_interpreter *process = mem_new(struct watched_interpreter);

	(void)pid;
	(void)mmap;
	process->context = context;
	return process;
}

static void code_free(struct known_code *code)
{
	if (!code)
		return;
	free(code->name);
	free(code->file);
	free(code->lines);
	map_release(&code->addresses);
	free(code);
}

static void thread_free(struct known_thread *thread)
{
	if (!thread)
		return;
	for (size_t i = thread->first; i < thread->walks.count; i++)
		free(thread->walks.items[i]);
	vec_release(&thread->walks);
	free(thread->asleep);
	free(thread);
}

static void process_free(void *state)
{
	struct watched_interpreter *process = state;

	map_for_each(slot, &process->codes)
		code_free(slot->pointer);
	map_for_each(slot, &process->threads)
		thread_free(slot->pointer);
	map_release(&process->codes);
	map_release(&process->threads);
	vec_release(&process->merged);
	vec_release(&process->hosts);
	free(process);
}

static void forget_thread(void *state, s32 tid)
{
	struct watched_interpreter *process = state;

	thread_free(map_get(&process->threads, (u32)tid));
	map_remove(&process->threads, (u32)tid);
}

static void take_code(struct watched_interpreter *process, const struct python_code *sent)
{
	struct map_slot *slot = map_insert(&process->codes, sent->key);
	struct known_code code = {
		.name = python_text_decode(&sent->name),
		.file = python_text_decode(&sent->file),
		.minor = sent->minor,
		.first_line = sent->first_line,
		.lines = mem_dup(sent->lines, sent->lines_size),
		.lines_size = sent->lines_size,
	};

	code_free(slot->pointer);
	slot->pointer = mem_dup(&code, sizeof(code));
}

/* Keeps the last walk that ended by @time, and all later ones. */
static void drop_old_walks(struct known_thread *thread, u64 time)
{
	struct python_walk **walks = thread->walks.items;

	while (thread->first + 1 < thread->walks.count && walks[thread->first + 1]->ended <= time)
		free(walks[thread->first++]);
	if (thread->first <= thread->walks.count / 2)
		return;
	thread->walks.count -= thread->first;
	memmove(walks, walks + thread->first, thread->walks.count * vec_item_size(&thread->walks));
	thread->first = 0;
}

static void take_message(void *state, const void *message, size_t size, u64 replayed)
{
	struct watched_interpreter *process = state;
	const struct python_walk *walk = message;
	struct map_slot *slot;
	struct known_thread *thread;

	if (walk->message.kind == PYTHON_MESSAGE_CODE) {
		take_code(process, message);
		return;
	}
	if (walk->lost)
		notices_add(process->context->notices,
			    "some stacks have no Python frames, which came faster than they could "
			    "be read; record with a lower -F, or fewer events");
	slot = map_insert(&process->threads, (u32)walk->tid);
	thread = slot->pointer = slot->pointer ?: mem_new(struct known_thread);
	if (walk->message.kind == PYTHON_MESSAGE_SLEEPER) {
		free(thread->asleep);
		thread->asleep = mem_dup(walk, size);
		return;
	}
	drop_old_walks(thread, replayed);
	vec_push(&thread->walks, mem_dup(walk, size));
}

static bool is_syscall_enter(const struct event_desc *event)
{
	const char *name = skip_prefix(event->name, SYSCALL_PREFIX);
	const char *raw = skip_prefix(event->name, RAW_SYSCALL_SYSTEM ":");

	return (name && syscall_edge_of(SYSCALL_SYSTEM, name, NULL) == EDGE_ENTER) ||
	       (raw && syscall_edge_of(RAW_SYSCALL_SYSTEM, raw, NULL) == EDGE_ENTER);
}

/* These run no program, so any walk near their samples is that of another event. */
static bool is_probe(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_TRACEPOINT ||
	       (attr->type >= PERF_TYPE_MAX && !attr->freq && attr->sample_period == 1);
}

/* Nothing in a walk names its sample, so they are matched by thread and time. */
static struct python_walk *find_walk(struct watched_interpreter *process,
				     const struct runtime_sample *sample)
{
	struct known_thread *thread = map_get(&process->threads, (u32)sample->id.tid);
	struct python_walk *before = NULL, *after = NULL;
	u64 time = sample->id.time, since, until, gap;
	int *votes;

	if (!thread || sample->blocked)
		return thread ? thread->asleep : NULL;
	drop_old_walks(thread, time);
	for (size_t i = thread->first; i < thread->walks.count && !after; i++)
		*(thread->walks.items[i]->ended <= time ? &before : &after) =
			thread->walks.items[i];
	if (before && after && before->lost != after->lost)
		return NULL;
	since = before ? time - before->ended : UINT64_MAX;
	until = after ? after->began - MIN(after->began, time) : UINT64_MAX;
	/* The program was attached after that event was opened, so it runs after it. */
	if (is_syscall_enter(sample->event))
		return until <= POSSIBLY_SAME_SYSCALL && after->is_of_syscall ? after : NULL;
	if (is_probe(&sample->event->attr) || MIN(since, until) > POSSIBLY_SAME_SAMPLE)
		return NULL;
	votes = &process->votes[sample->event->index % EVENTS_TOLD_APART];
	if (before && after)
		*votes = MAX(-VOTES_MAX, MIN(*votes + (until < since ? 1 : -1), VOTES_MAX));
	gap = (*votes ? *votes > 0 : until < since) ? until : since;
	if (gap > SURELY_SAME_SAMPLE && (gap != MIN(since, until) || !*votes))
		return NULL;
	return gap == until ? after : before;
}

/* The native frame that holds @anchor, from @from outwards. */
static u32 find_host(const struct runtime_stack *stack, u32 anchor, u32 from)
{
	const u64 *pointers = stack->input->stack_pointers;
	u32 host = from;

	for (; pointers[0] && host + 1 < stack->count && pointers[host + 1]; host++)
		if (anchor - (u32)pointers[host] < pointers[host + 1] - pointers[host])
			return host;
	return BEYOND_STACK;
}

static bool is_in_interpreter(const struct python_walk *walk, u64 address)
{
	return address > walk->text_start && address <= walk->text_end;
}

/*
 * 3.10 changes its lists of frames and of anchors a few instructions apart, so the innermost of
 * either may lack its partner. Returns how far the anchors are ahead of their frames.
 */
static int find_skew(const struct runtime_stack *stack, const struct python_walk *walk)
{
	u32 host = walk->spare_anchor ? find_host(stack, walk->spare_anchor, 0) : BEYOND_STACK;
	u32 without = 0;

	if (walk->minor != 10 || walk->progress != PYTHON_DONE)
		return 0;
	/* A library that switches stacks, such as greenlet, adds an anchor of its own. */
	if (walk->spare_anchor)
		return host == BEYOND_STACK || is_in_interpreter(walk, stack->ips[host]);
	while (without < walk->count && !walk->frames[walk->count - 1 - without].anchor)
		without++;
	return -(int)without;
}

/* Fills process->hosts. False unless every anchor is where the native stack says it can be. */
static bool place_frames(struct watched_interpreter *process, const struct runtime_stack *stack,
			 const struct python_walk *walk)
{
	int skew = find_skew(stack, walk);
	u32 host = 0;

	process->hosts.count = 0;
	for (s64 i = 0; i < walk->count; i++) {
		u32 anchor = i + skew < 0             ? 0
			     : i + skew < walk->count ? walk->frames[i + skew].anchor
						      : walk->spare_anchor;

		if (!anchor)
			continue;
		if (host != BEYOND_STACK)
			host = find_host(stack, anchor, host);
		if (host == BEYOND_STACK
			    ? stack->input->stack_pointers[stack->count - 1] && !stack->cut
			    : !is_in_interpreter(walk, stack->ips[host]))
			return false;
		while ((s64)process->hosts.count <= i)
			vec_push(&process->hosts, host);
	}
	while (walk->progress != PYTHON_DONE && process->hosts.count < walk->count)
		vec_push(&process->hosts, BEYOND_STACK);
	return process->hosts.count == walk->count;
}

static u64 add_label(const struct watched_interpreter *process, const char *label)
{
	return binaries_add_language_frames(process->context->binaries, LANGUAGE_PYTHON,
					    &(struct source_frame){ .function = label }, 1);
}

static void push_python_frame(struct watched_interpreter *process, const struct python_frame *frame)
{
	struct known_code *code = map_get(&process->codes, frame->code);
	struct map_slot *slot;

	if (!code || !code->name) {
		vec_push(&process->merged, add_label(process, "[unknown Python function]"));
		return;
	}
	/* From 3.13 on, a frame that no function has stands between a class and its __init__. */
	if (!code->first_line && !strcmp(code->name, "__init__"))
		return;
	slot = map_insert(&code->addresses, (u32)frame->instruction);
	if (!slot->number) {
		const struct source_frame source = { code->name, code->file,
						     python_line(code->minor, code->lines,
								 code->lines_size, code->first_line,
								 frame->instruction),
						     code->first_line };

		slot->number = binaries_add_language_frames(process->context->binaries,
							    LANGUAGE_PYTHON, &source, 1);
	}
	vec_push(&process->merged, slot->number);
}

/*
 * The functions that take and drop the GIL have no names in a stripped build. But they are the only
 * ones in the interpreter that wait for a condition variable. Returns that frame's index, or 0.
 */
static u32 find_gil_wait(const struct runtime_stack *stack, const struct python_walk *walk)
{
	u32 first = 0;
	const char *callee;

	while (first < stack->count && !is_in_interpreter(walk, stack->ips[first]))
		first++;
	if (!first || first == stack->count || !walk->only_gil_has_condition)
		return 0;
	callee = runtime_function_at(stack, stack->ips[first - 1] - (first > 1));
	return strstr(callee, "pthread_cond_") && strstr(callee, "wait") ? first : 0;
}

static bool is_evaluation(const struct runtime_stack *stack, u32 index)
{
	return starts_with(runtime_function_at(stack, stack->ips[index] - !!index),
			   "_PyEval_EvalFrameDefault");
}

/* The stub of "python -X perf", which repeats a Python frame without its line. */
static bool is_trampoline(const struct runtime_stack *stack, u32 index)
{
	struct unwind_mapping mapping;

	return index &&
	       stack->input->find_mapping(stack->input->context, stack->ips[index] - 1, &mapping) &&
	       !mapping.binary && is_evaluation(stack, index - 1);
}

/* A Python frame stands as the caller of the native frame that evaluates it. */
static void rewrite(void *state, struct runtime_stack *stack)
{
	struct watched_interpreter *process = state;
	const struct python_walk *walk = find_walk(process, stack->sample);
	u32 next = 0, gil_wait;

	if (!walk || !stack->count || walk->progress == PYTHON_BROKEN ||
	    !place_frames(process, stack, walk))
		return;
	gil_wait = find_gil_wait(stack, walk);
	process->merged.count = 0;
	for (u32 i = 0; i < stack->count; i++) {
		if (i && i == gil_wait) {
			process->gil_label =
				process->gil_label ?: add_label(process, "[waiting for the GIL]");
			vec_push(&process->merged, process->gil_label);
		}
		if (!walk->count || is_in_interpreter(walk, stack->ips[i]) ||
		    !is_trampoline(stack, i))
			vec_push(&process->merged, stack->ips[i]);
		while (next < walk->count && process->hosts.items[next] == i)
			push_python_frame(process, &walk->frames[next++]);
		if (next < walk->count && walk->progress != PYTHON_DONE && !stack->cut &&
		    process->hosts.items[next] == BEYOND_STACK && (next || is_evaluation(stack, i)))
			break;
	}
	/* Where the native stack was cut, the Python frames still go on. */
	if (next < walk->count)
		stack->cut = walk->progress != PYTHON_DONE ? STACK_CUT_DEPTH
							   : stack->cut ?: STACK_CUT_COPY_FULL;
	while (next < walk->count)
		push_python_frame(process, &walk->frames[next++]);
	stack->count = (u32)MIN(process->merged.count, stack->input->max_frames);
	if (stack->count < process->merged.count)
		stack->cut = STACK_CUT_DEPTH;
	memcpy(stack->ips, process->merged.items, stack->count * sizeof(u64));
}

/* On x86 the stub moves sp by one word: early ones just to align it, later ones to save fp. */
static enum generated_step step(void *state, const struct runtime_stack *stack,
				struct generated_frame *frame)
{
	(void)state;
	if (stack->input->arch != UNWIND_X86_64 || !is_trampoline(stack, frame->index))
		return GENERATED_UNKNOWN;
	if (!generated_read(frame, frame->sp + 8, &frame->pc) ||
	    (frame->fp == frame->sp && !generated_read(frame, frame->sp, &frame->fp)))
		return GENERATED_OFF_COPY;
	frame->sp += 16;
	frame->keeps_registers = true;
	return GENERATED_DONE;
}

const struct runtime_module python_module = {
	.recognises = python_may_be_interpreter,
	.process_new = process_new,
	.process_free = process_free,
	.survives_fork = true,
	.take_message = take_message,
	.forget_thread = forget_thread,
	.step = step,
	.rewrite = rewrite,
};
