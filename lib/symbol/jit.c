/* JIT code as a kind of binary: which function an address meant at a time, and what to carry. */
#include "jit.h"

#include "demangle.h"

/* The generation of the addresses at which one of several functions ran. */
#define IN_DOUBT UINT64_MAX

static struct binary *generation_of(struct binaries *binaries, s32 pid, u64 generation)
{
	return binaries_get(
		binaries,
		&(struct binary_id){ .kind = BINARY_JIT, .pid = pid, .generation = generation });
}

struct binary *binaries_jit(struct binaries *binaries, s32 pid)
{
	return generation_of(binaries, pid, 0);
}

struct jit_process *jit_of(struct binary *binary)
{
	if (!binary->jit) {
		binary->jit = mem_new(struct jit_process);
		binary->jit->directory = binary->jit->map.file.fd = -1;
		binary->jit->inner_pid = binary->id.pid;
	}
	return binary->jit;
}

static struct jit_code *code_of(struct binary *binary)
{
	if (!jit_of(binary)->looked)
		jit_look(binary);
	return &binary->jit->code;
}

bool binary_lists_code(struct binary *binary, u64 start, u64 end)
{
	return jit_code_overlaps(code_of(binary), start, end);
}

static const char *explain_doubt(struct binary *binary)
{
	return binary_describe(
		binary,
		error_remedy(
			error_new("process %d reused addresses of its JIT code, and where it is "
				  "not known which function ran, frames have no name",
				  binary->id.pid),
			"record with tpprof, have the runtime write a jitdump (node "
			"--perf-prof), and report from a file"));
}

struct binary *binary_at_time(struct binary *binary, u64 address, u64 time, struct time_span *span)
{
	struct place *place = map_get(&binary->places, address);
	struct jit_choice choice;

	/* Recordings of version 1 carry one name for an address. */
	if (place && place->has_symbol)
		return binary;
	choice = jit_code_choose(code_of(binary), address, time);
	span->from = MAX(span->from, choice.span.from);
	span->until = MIN(span->until, choice.span.until);
	if (choice.turn)
		binary = generation_of(binary->owner, binary->id.pid,
				       choice.in_doubt ? IN_DOUBT : choice.turn);
	if (choice.in_doubt && !binary->problem)
		binary->problem = explain_doubt(binary);
	place = binary_place(binary, address);
	place->time = place->time ?: time;
	return binary;
}

/* The place has the time of its first sample, and more may have become known since. */
static const struct jit_function *function_at(struct binary *binary, const struct place *place)
{
	struct jit_code *code = code_of(binaries_jit(binary->owner, binary->id.pid));
	struct jit_choice choice = jit_code_choose(code, place->offset, place->time);

	if (binary->id.generation == IN_DOUBT)
		return NULL;
	if (choice.in_doubt || jit_code_was_late(code, place->offset, place->time)) {
		binary_set_problem(binary, explain_doubt(binary));
		return NULL;
	}
	return choice.function && choice.function->name ? choice.function : NULL;
}

static const char *name_of(struct binary *binary, const struct jit_function *function)
{
	return intern_name(binary_strings(binary), function->name, strlen(function->name));
}

/* Neither answer is kept, since the files can still name the address, or name it anew. */
static void jit_find_symbol(struct binary *binary, struct place *place)
{
	const struct jit_function *function = function_at(binary, place);

	place->symbol = (struct symbol){ 0 };
	if (function)
		place->symbol = (struct symbol){ name_of(binary, function), function->start,
						 function->size };
}

static void jit_find_frames(struct binary *binary, struct place *place)
{
	const struct jit_function *function = place->has_symbol ? NULL : function_at(binary, place);
	const struct jit_line *line = function ? jit_line_at(function, place->offset) : NULL;
	struct source_frame frame = { 0 };

	place->frame_count = !!line;
	if (!line)
		return;
	frame.function = name_of(binary, function);
	frame.file = line->file;
	frame.line = line->line;
	if (function->lines[0].file == line->file)
		frame.first_line = function->lines[0].line;
	if (!place->frames || memcmp(place->frames, &frame, sizeof(frame)) != 0)
		place->frames = arena_copy(binary_arena(binary), &frame, sizeof(frame));
}

static struct error *jit_explain_no_source(UNUSED struct binary *binary)
{
	return error_remedy(error_new("the runtime listed no source lines for this function"),
			    "have it write a jitdump (node --perf-prof)");
}

static void queue_function(struct binary *binary, u32 index)
{
	struct jit_function *function = &binary->jit->code.functions.items[index];

	if (function->queued)
		return;
	function->queued = true;
	vec_push(&binary->jit->unwritten, index);
	binary_queue(binary);
}

static void jit_note(struct binary *binary, struct place *place)
{
	struct jit_code *code = code_of(binary);
	const struct range *range = NULL;

	/* If there is no function, the recording still says why. */
	if (!binary->jit->noted.sorted.count)
		binary_queue(binary);
	ranges_add(&binary->jit->noted, place->offset, place->offset + 1, 0);
	while ((range = ranges_next(&code->ranges, place->offset, range)))
		queue_function(binary, range->value);
}

void jit_functions_added(struct binary *binary, size_t first)
{
	struct jit_process *jit = binary->jit;

	for (size_t i = first; i < jit->code.functions.count; i++) {
		struct jit_function *function = &jit->code.functions.items[i];
		const struct range *noted =
			ranges_floor(&jit->noted, function->start + function->size - 1);

		function->learnt = binary->owner->replayed_until;
		binary->owner->jit_version++;
		if (noted && noted->start >= function->start)
			queue_function(binary, (u32)i);
	}
}

void jit_forget_noted(struct binary *binary)
{
	ranges_release(&binary->jit->noted);
	binary->jit->unwritten.count = 0;
	vec_for_each(function, &binary->jit->code.functions)
		function->queued = false;
}

void jit_free(struct binary *binary)
{
	struct jit_process *jit = binary->jit;

	if (!jit)
		return;
	jit_close_files(binary);
	jit_code_release(&jit->code);
	map_release(&jit->carried);
	ranges_release(&jit->noted);
	vec_release(&jit->unwritten);
	free(jit);
}

const struct binary_ops jit_ops = {
	.reach = jit_reach,
	.find_symbol = jit_find_symbol,
	.find_frames = jit_find_frames,
	.explain_no_source = jit_explain_no_source,
	.note = jit_note,
};
