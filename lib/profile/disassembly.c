/* Decodes a function, weighs its instructions, and lays out its source lines and its jumps. */
#include "tpprof/profile/disassembly.h"

#include "tpprof/base/units.h"
#include "tpprof/disasm/disasm.h"
#include "tpprof/symbol/functions.h"
#include "tpprof/symbol/release.h"

#define CODE_SIZE_MAX (4 * MIB)
#define SOURCE_LINES_MAX 1000000ULL

static bool is_of_function(struct stacks *stacks, u32 location, u32 function)
{
	struct id_list frames = location_frames(stacks, location);

	for (u32 i = 0; i < frames.count; i++)
		if (stacks_frame(stacks, frames.ids[i])->function == function)
			return true;
	return false;
}

/* The place in the function with the most weight; or NULL. */
static const struct location *heaviest_place(const struct slice *slice, u32 function)
{
	AUTO(map_release) struct map weights = { 0 };
	const struct location *heaviest = NULL;
	u64 most = 0;

	vec_for_each(member, &slice->members) {
		struct id_list places = stack_locations(slice->stacks, member->entry->key.stack);

		for (u32 i = 0; i < places.count; i++) {
			u64 weight;

			if (!is_of_function(slice->stacks, places.ids[i], function))
				continue;
			weight = map_insert(&weights, places.ids[i])->number += member->weight;
			if (!heaviest || weight > most)
				heaviest = stacks_location(slice->stacks, places.ids[i]);
			most = MAX(most, weight);
			break;
		}
	}
	return heaviest;
}

static struct error *find_code(struct disassembly *code, const struct location *place, u64 *address)
{
	enum binary_kind kind = binary_identity(place->binary)->kind;
	const char *name = binary_short_name(place->binary);
	struct symbol symbol;
	u64 at, end;

	if (kind != BINARY_FILE && kind != BINARY_VDSO)
		return error_new("the instructions of %s are in no file, and were not recorded",
				 name);
	if (!binary_elf(place->binary) || !binary_address(place->binary, place->offset, &at))
		return error_remedy(error_new("the %s that was recorded is not at hand", name),
				    "copy it to the same path under a DIR, and use --symfs DIR");
	if (binary_symbol_quietly(place->binary, place->offset, &symbol)) {
		*address = at - (place->offset - symbol.start);
		end = *address + symbol.size;
	} else if (binary_function_bounds(place->binary, at, address, &end)) {
		AUTO_FREE char *nameless = mem_printf("0x%llx", *address);

		symbol.name = arena_strdup(&code->texts, nameless);
	} else {
		return error_new("nothing in %s tells where this function starts", name);
	}
	binary_pin(place->binary);
	code->binary = place->binary;
	code->symbol = symbol.name;
	code->offset = place->offset - (at - *address);
	code->size = end - *address;
	return NULL;
}

static const char *source_line(struct disassembly *code, const char *file, u32 line)
{
	struct annotation *known = NULL;

	vec_for_each(source, &code->files)
		known = source->file == file ? source : known;
	if (!known) {
		struct error *problem;

		vec_push(&code->files, (struct annotation){ .symfs = code->symfs, .file = file });
		known = &vec_last(&code->files);
		problem = annotation_read_source(known, code->binary);
		/* The headers of inlined functions are often missing, and matter less. */
		if (code->files.count == 1)
			code->problem = problem;
		else
			error_free(problem);
	}
	return line && line <= known->lines.count ? known->lines.items[line - 1] : NULL;
}

/* Gives @row its line, and puts a row of source before it if that has changed. */
static void add_row(struct disassembly *code, struct code_row *row, u64 offset)
{
	const struct source_frame *frames;
	size_t count = binary_source(code->binary, offset, &frames);

	if (count && frames->file && frames->line) {
		row->file = frames->file;
		row->line = frames->line;
		row->inlined = count > 1 ? frames->function : NULL;
	}
	if (row->file && (!code->rows.count || vec_last(&code->rows).file != row->file ||
			  vec_last(&code->rows).line != row->line)) {
		struct code_row source = { true,
					   .file = row->file,
					   .line = row->line,
					   .inlined = row->inlined,
					   .address = row->address,
					   .target_row = NO_ROW };

		source.text = source_line(code, row->file, row->line);
		vec_push(&code->rows, source);
	}
	vec_push(&code->rows, *row);
}

static const char *name_target(struct disassembly *code, const struct instruction *instruction)
{
	u64 address = instruction->target ?: instruction->reference, offset = 0;
	AUTO_FREE char *name = NULL;
	struct symbol symbol;

	if (!address || !binary_bytes_at(code->binary, address, &offset).left ||
	    !binary_symbol_quietly(code->binary, offset, &symbol))
		return NULL;
	if (offset == symbol.start)
		return symbol.name;
	name = mem_printf("%s+0x%llx", symbol.name, offset - symbol.start);
	return instruction->target ? arena_strdup(&code->texts, name) : NULL;
}

static struct error *decode(struct disassembly *code, u64 address)
{
	struct cursor bytes = binary_bytes_at(code->binary, address, NULL);
	AUTO(out_release) struct outbuf text = { 0 };
	struct disassembler *disassembler;
	struct error *error;
	GElf_Ehdr header;

	if (code->size > MIN(bytes.left, CODE_SIZE_MAX) ||
	    !gelf_getehdr(binary_elf(code->binary), &header))
		return error_new("%s is too large, or does not lie within its file", code->symbol);
	error = disassembler_new(header.e_machine, true, &disassembler);
	if (error)
		return error;
	for (u64 at = 0; at < code->size; at += vec_last(&code->rows).length) {
		struct code_row row = { .address = address + at,
					.length = 1,
					.target_row = NO_ROW };
		struct instruction instruction;

		text.size = 0;
		if (disassembler_decode(disassembler, bytes.at + at, code->size - at, row.address,
					&instruction)) {
			disassembler_print(disassembler, bytes.at + at, &instruction, &text);
			row.length = instruction.length;
			row.target = instruction.target;
			row.target_name = name_target(code, &instruction);
			row.target_row = instruction.flow == FLOW_CALL ? NO_ROW : 0;
		} else {
			out_printf(&text, ".byte 0x%02x", bytes.at[at]);
		}
		row.text = arena_strdup(&code->texts, out_cstr(&text));
		add_row(code, &row, code->offset + at);
	}
	disassembler_free(disassembler);
	return NULL;
}

/* The instruction that holds @address, or NO_ROW. */
static size_t row_at(const struct disassembly *code, u64 address)
{
	size_t low = 0, high = code->rows.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (code->rows.items[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low && address - code->rows.items[low - 1].address < code->rows.items[low - 1].length
		       ? low - 1
		       : NO_ROW;
}

struct jump {
	size_t top, bottom, target;
};

static int by_span(const void *left, const void *right)
{
	const struct jump *a = left, *b = right;

	return COMPARE(a->bottom - a->top, b->bottom - b->top) ?: COMPARE(a->top, b->top);
}

static bool is_lane_free(const struct disassembly *code, const struct jump *jump, int lane)
{
	for (size_t row = jump->top; row <= jump->bottom; row++)
		if (!strchr(" -", code->rows.items[row].arrows[lane]))
			return false;
	return true;
}

static void draw_end(char *arrows, int lane, char corner)
{
	arrows[lane] = corner;
	while (++lane <= ARROW_LANES)
		if (arrows[lane] == ' ')
			arrows[lane] = '-';
}

/* Short jumps get the lanes nearest to the code. One that finds no lane only marks its target. */
static void draw_jumps(struct disassembly *code)
{
	AUTO_FREE VEC(struct jump) jumps = { 0 };

	vec_for_each(row, &code->rows) {
		size_t from = (size_t)(row - code->rows.items);

		memset(row->arrows, ' ', ARROW_LANES + 1);
		if (row->target_row != NO_ROW)
			row->target_row = row->target ? row_at(code, row->target) : NO_ROW;
		if (row->target_row != NO_ROW)
			vec_push(&jumps,
				 (struct jump){ MIN(from, row->target_row),
						MAX(from, row->target_row), row->target_row });
	}
	vec_sort(&jumps, by_span);
	vec_for_each(jump, &jumps) {
		int lane = ARROW_LANES - 1;

		code->rows.items[jump->target].arrows[ARROW_LANES] = '>';
		while (lane >= 0 && !is_lane_free(code, jump, lane))
			lane--;
		if (lane < 0)
			continue;
		for (size_t row = jump->top; row <= jump->bottom; row++)
			code->rows.items[row].arrows[lane] = '|';
		draw_end(code->rows.items[jump->top].arrows, lane, '/');
		draw_end(code->rows.items[jump->bottom].arrows, lane, '\\');
	}
}

/* By instruction and by line. */
struct instruction_tally {
	u64 self, total;
	const struct slice_entry *last; /* so that recursion counts once */
};

static void add_to(struct instruction_tally *tally, const struct slice_entry *member, bool is_leaf)
{
	tally->self += is_leaf ? member->weight : 0;
	tally->total += tally->last != member ? member->weight : 0;
	tally->last = member;
}

static void weigh(struct disassembly *code, const struct slice *slice, u32 function)
{
	AUTO_FREE struct instruction_tally *tallies = mem_array(code->rows.count, sizeof(*tallies));
	AUTO(map_release) struct map lines = { 0 }; /* to the first row of that line */

	for (size_t row = code->rows.count; row--;)
		if (code->rows.items[row].is_source)
			map_insert(&lines, code_line_key(&code->rows.items[row]))->number = row;
	code->total = code->elsewhere = 0;
	vec_for_each(member, &slice->members) {
		struct id_list places = stack_locations(slice->stacks, member->entry->key.stack);
		bool is_here = false, is_elsewhere = false;

		for (u32 i = 0; i < places.count; i++) {
			const struct location *place =
				stacks_location(slice->stacks, places.ids[i]);
			u64 inside = place->offset - code->offset;
			size_t row;

			if (place->binary != code->binary || inside >= code->size) {
				is_elsewhere |=
					is_of_function(slice->stacks, places.ids[i], function);
				continue;
			}
			row = row_at(code, code->rows.items->address + inside);
			add_to(&tallies[row], member, !i);
			if (code->rows.items[row].file)
				add_to(&tallies[map_find(&lines,
							 code_line_key(&code->rows.items[row]))
							->number],
				       member, !i);
			is_here = true;
		}
		code->total += is_here ? member->weight : 0;
		code->elsewhere += is_elsewhere && !is_here ? member->weight : 0;
	}
	vec_for_each(row, &code->rows) {
		const struct instruction_tally *tally =
			&tallies[row->is_source ? map_find(&lines, code_line_key(row))->number
						: (size_t)(row - code->rows.items)];

		row->self = tally->self;
		row->total = tally->total;
	}
}

static void load(struct disassembly *code, const struct slice *slice, u32 function)
{
	const struct location *place = heaviest_place(slice, function);
	struct error *error;
	u64 address = 0;

	error_free(code->problem);
	code->problem = NULL;
	if (place && place->binary)
		error = find_code(code, place, &address) ?: decode(code, address);
	else
		error = error_new("%s stands for no code that is known",
				  stacks_function(slice->stacks, function)->name);
	if (error)
		code->problem = error;
	else if (!code->files.count)
		code->problem = binary_function_source(code->binary, code->offset, 0,
						       &(struct source_frame){ 0 });
	draw_jumps(code);
}

void disassembly_update(struct disassembly *code, const struct slice *slice, u32 function)
{
	if (!code->rows.count)
		load(code, slice, function);
	if (code->rows.count)
		weigh(code, slice, function);
}

void disassembly_take_source(struct disassembly *code, const struct slice *slice, u32 function)
{
	struct annotation *source;
	u32 first, last;

	vec_push(&code->files, (struct annotation){ .symfs = code->symfs });
	source = &vec_last(&code->files);
	/* The interpreter's own time counts as that of the line. */
	stacks_set_trimming(slice->stacks, true);
	stacks_want_details(slice->stacks, DETAIL_LINES);
	annotation_update(source, slice, function);
	code->problem = source->problem;
	source->problem = NULL;
	if (!source->weights.count) {
		code->problem = code->problem ?: error_new("no sample has a line in this function");
		return;
	}
	code->binary = heaviest_place(slice, function)->binary;
	code->symbol = stacks_function(slice->stacks, function)->name;
	code->total = source->total;
	code->elsewhere = source->elsewhere;
	first = MIN(source->first_line ?: UINT32_MAX, source->weights.items->line);
	last = vec_last(&source->weights).line;
	for (u64 line = first; line <= MIN(last, first + SOURCE_LINES_MAX); line++) {
		const struct line_weight *weight = annotation_weight(source, (u32)line);
		const struct code_row row = {
			.is_source = true,
			.self = weight ? weight->self : 0,
			.total = weight ? weight->total : 0,
			.text = line <= source->lines.count ? source->lines.items[line - 1] : NULL,
			.file = source->file,
			.line = (u32)line,
			.target_row = NO_ROW,
		};

		if (row.text || weight)
			vec_push(&code->rows, row);
	}
}

void disassembly_release(struct disassembly *code)
{
	vec_for_each(file, &code->files)
		annotation_release(file);
	vec_release(&code->files);
	vec_release(&code->rows);
	arena_release(&code->texts);
	error_free(code->problem);
}

static bool is_hotter(const struct code_row *a, const struct code_row *b)
{
	return (COMPARE(a->total, b->total) ?: COMPARE(b->address, a->address)) > 0;
}

size_t disassembly_next_hottest(const struct disassembly *code, size_t row)
{
	const struct code_row *last = row < code->rows.count ? &code->rows.items[row] : NULL;
	const struct code_row *next = NULL, *hottest = NULL;

	vec_for_each(at, &code->rows) {
		if (at->is_source || !at->total)
			continue;
		if (!hottest || is_hotter(at, hottest))
			hottest = at;
		if (last && !last->is_source && is_hotter(last, at) &&
		    (!next || is_hotter(at, next)))
			next = at;
	}
	return hottest ? (size_t)((next ?: hottest) - code->rows.items) : NO_ROW;
}

bool slice_has_skid(const struct slice *slice)
{
	const struct metadata *metadata = session_metadata(profile_session(slice->profile), 0);
	const struct event *event = slice_event(slice);

	vec_for_each(desc, &metadata->events) {
		const struct perf_event_attr *attr = &(*desc)->attr;
		bool is_exact = attr->type == PERF_TYPE_TRACEPOINT || attr->precise_ip >= 2 ||
				(attr->type == PERF_TYPE_SOFTWARE && !event->has_time);

		if (!strcmp((*desc)->name, event->name))
			return !is_exact && !event->type->has_durations;
	}
	return event->type->has_thread_times;
}

/* With no @name, only a sample's innermost place counts, and only if it is in a file. */
static void weigh_functions(const struct slice *slice, const struct slice_entry *member,
			    const char *name, struct map *weights)
{
	struct id_list places = stack_locations(slice->stacks, member->entry->key.stack);

	for (u32 i = 0; i < places.count; i++) {
		const struct binary *binary = stacks_location(slice->stacks, places.ids[i])->binary;
		struct id_list frames = location_frames(slice->stacks, places.ids[i]);

		if (!name && (!binary || binary_identity(binary)->kind > BINARY_VDSO))
			continue;
		for (u32 k = name ? 0 : frames.count - 1; k < frames.count; k++)
			map_insert(weights, stacks_frame(slice->stacks, frames.ids[k])->function)
				->number += member->weight;
		if (!name)
			break;
	}
}

u32 heaviest_function(const struct slice *slice, const char *name, struct nearest *nearest)
{
	AUTO(map_release) struct map weights = { 0 };
	u32 heaviest = NO_FUNCTION;
	u64 most = 0;

	vec_for_each(member, &slice->members)
		weigh_functions(slice, member, name, &weights);
	for (u32 id = 0; id < stacks_function_count(slice->stacks); id++) {
		const char *own = stacks_function(slice->stacks, id)->name;
		const struct map_slot *weight = map_find(&weights, id);

		if (weight && name && !name_matches(name, own, 0)) {
			nearest_offer(nearest, own);
		} else if (weight && weight->number > most) {
			heaviest = id;
			most = weight->number;
		}
	}
	return heaviest;
}
