/* Finds code in the JVM's code cache, and the methods that were compiled into it. */
#include "hotspot.h"
#include "tpprof/base/words.h"
#include "tpprof/symbol/language.h"

#define FREE_SEGMENT 0xff
#define SMALLEST_SEGMENT 64
#define HOPS_MAX 4096
#define INLINING_MAX 64
/* For code to be retired, found unused, freed and replaced. */
#define REPLACING_TAKES (500 * NSEC_PER_MSEC)

/* One method of a chain of inlined calls. */
struct java_scope {
	u64 method;
	s64 bytecode;
};

struct scopes {
	struct java_scope items[INLINING_MAX]; /* the innermost first */
	u32 count;
};

static struct cursor bytes_from(struct copied_bytes bytes, u64 offset)
{
	struct cursor in = cursor_over(bytes.data, bytes.size);

	cursor_bytes(&in, offset);
	return in;
}

static u64 member(struct copied_bytes bytes, u64 offset, size_t size)
{
	struct cursor in = bytes_from(bytes, offset);

	return size == 8 ? cursor_u64(&in) : size == 4 ? cursor_u32(&in) : cursor_u16(&in);
}

static struct copied_bytes copy(const struct hotspot *vm, u64 start, u64 end)
{
	u8 *data = hotspot_copy(vm, start, end - start);

	return (struct copied_bytes){ data, data ? end - start : 0 };
}

/* For each segment of a heap, a map has a number of segments to go back; the first has 0. */
static u64 find_start(const struct hotspot *vm, u64 pc)
{
	vec_for_each(heap, &vm->heaps) {
		u64 segment = (pc - heap->start) >> heap->shift;

		for (int i = 0; pc >= heap->start && pc < heap->end && i < HOPS_MAX; i++) {
			u64 back = hotspot_read(vm, heap->segments + segment, 1);

			if (back == FREE_SEGMENT || back > segment)
				break;
			if (!back)
				return heap->start + (segment << heap->shift) + vm->at.block_size;
			segment -= back;
		}
	}
	return 0;
}

static void read_inner_tables(const struct hotspot *vm, struct code_blob *blob,
			      struct copied_bytes head)
{
	const struct hotspot_fields *at = &vm->at;
	u64 scopes = member(head, at->compiled_scopes, 8);
	u64 sites = blob->start + member(head, at->compiled_sites, 4);

	blob->entry = member(head, at->compiled_entry, 8);
	blob->deopt[0] = member(head, at->compiled_deopt, 8);
	blob->deopt[1] = member(head, at->compiled_handle_deopt, 8);
	blob->metadata = copy(vm, blob->start + member(head, at->compiled_metadata, 4), scopes);
	blob->scopes = copy(vm, scopes, sites);
	blob->sites = copy(vm, sites, blob->start + member(head, at->compiled_dependencies, 4));
}

static void read_outer_tables(const struct hotspot *vm, struct code_blob *blob,
			      struct copied_bytes head)
{
	const struct hotspot_fields *at = &vm->at;
	u64 mutable = member(head, at->blob_mutable, 8);
	u64 immutable = member(head, at->compiled_immutable, 8);
	u64 scopes = immutable + member(head, at->compiled_scopes_offset, 4);

	blob->entry = blob->code_start + member(head, at->compiled_entry_offset, 2);
	blob->deopt[0] = blob->start + member(head, at->compiled_deopt_offset, 4);
	blob->deopt[1] = blob->start + member(head, at->compiled_handle_deopt_offset, 4);
	blob->metadata = copy(vm, mutable + member(head, at->blob_relocation_size, 4),
			      mutable + member(head, at->blob_mutable_size, 4));
	blob->scopes = copy(vm, scopes, immutable + member(head, at->compiled_immutable_size, 4));
	blob->sites = copy(vm, immutable + member(head, at->compiled_sites, 4), scopes);
}

static struct code_blob *blob_new(const struct hotspot *vm, u64 start, struct copied_bytes head)
{
	const struct hotspot_fields *at = &vm->at;
	struct code_blob *blob = mem_new(struct code_blob);

	blob->start = start;
	blob->name = hotspot_text(vm, member(head, at->blob_name, 8));
	blob->code_start = at->blob_code != NO_FIELD
				   ? member(head, at->blob_code, 8)
				   : start + member(head, at->blob_code_offset, 4);
	blob->code = copy(vm, blob->code_start, start + member(head, at->blob_code_end, 4));
	blob->frame_size = (u64)MAX((s32)member(head, at->blob_frame_size, 4), 0) * 8;
	blob->frame_complete = (s16)member(head, at->blob_frame_complete, 2);
	if (!ends_with(blob->name.text, "nmethod"))
		return blob;
	blob->method = member(head, at->compiled_method, 8);
	blob->compilation = (u32)member(head, at->compiled_id, 4);
	blob->loop_entry = member(head, at->compiled_loop_entry, 8);
	blob->stubs = start + member(head, at->compiled_stubs, 4);
	blob->original_pc = member(head, at->compiled_original_pc, 4);
	(at->compiled_scopes != NO_FIELD ? read_inner_tables : read_outer_tables)(vm, blob, head);
	return blob;
}

void hotspot_blob_free(struct code_blob *blob)
{
	if (!blob)
		return;
	free(blob->code.data);
	free(blob->sites.data);
	free(blob->scopes.data);
	free(blob->metadata.data);
	map_release(&blob->addresses);
	free(blob);
}

/* Every compilation has a number of its own, so a blob that takes another's place differs. */
static u64 identity_of(const struct hotspot *vm, struct copied_bytes head, bool is_compiled)
{
	return member(head, vm->at.blob_name, 8) ^ member(head, vm->at.blob_size, 4) << 32 ^
	       (is_compiled ? member(head, vm->at.compiled_id, 4) : 0);
}

static struct code_blob *blob_at(struct hotspot *vm, u64 start, u64 time)
{
	struct code_blob *blob = map_get(&vm->blobs, start);
	AUTO_FREE u8 *block = NULL;
	struct copied_bytes head;
	u64 now;

	if (!start || (blob && time <= blob->checked + STAYS_VALID))
		return blob;
	now = monotonic_now();
	block = hotspot_copy(vm, start - vm->at.block_size,
			     vm->at.block_size + vm->at.compiled_size);
	if (!block)
		return hotspot_has_ended(vm) ? blob : NULL;
	if (!block[MIN(vm->at.block_used, vm->at.block_size)])
		return NULL;
	head = (struct copied_bytes){ block + vm->at.block_size, vm->at.compiled_size };
	if (!blob || blob->identity != identity_of(vm, head, blob->method)) {
		vm->frees_code |= blob && blob->method;
		hotspot_blob_free(blob);
		blob = map_insert(&vm->blobs, start)->pointer = blob_new(vm, start, head);
		blob->identity = identity_of(vm, head, blob->method);
		blob->found = now;
	}
	blob->checked = now;
	return blob;
}

static bool holds(const struct code_blob *blob, u64 pc)
{
	return blob && pc - blob->code_start < blob->code.size;
}

/* Once the JVM has ended, what was read before is all there is. */
static u64 find_known_start(const struct hotspot *vm, u64 pc)
{
	const struct code_blob *latest = NULL;

	map_for_each(slot, &vm->blobs) {
		const struct code_blob *blob = slot->pointer;

		if (holds(blob, pc) && (!latest || blob->checked > latest->checked))
			latest = blob;
	}
	return latest ? latest->start : 0;
}

struct code_blob *hotspot_blob(struct hotspot *vm, u64 pc, u64 time)
{
	struct map_slot *slot = map_find(&vm->segments, pc / SMALLEST_SEGMENT);
	struct code_blob *blob = slot ? blob_at(vm, slot->number, time) : NULL;

	if (holds(blob, pc))
		return blob;
	if (!hotspot_is_in_cache(vm, pc))
		return NULL;
	blob = blob_at(vm, hotspot_has_ended(vm) ? find_known_start(vm, pc) : find_start(vm, pc),
		       time);
	if (!holds(blob, pc))
		return NULL;
	map_insert(&vm->segments, pc / SMALLEST_SEGMENT)->number = blob->start;
	return blob;
}

/* If it was read late, only a number below that of earlier code shows that it is old enough. */
bool hotspot_was_there(struct hotspot *vm, const struct code_blob *blob, u64 time)
{
	if (blob->found <= time + REPLACING_TAKES)
		vm->newest_compilation = MAX(vm->newest_compilation, blob->compilation);
	return !vm->frees_code || blob->compilation <= vm->newest_compilation;
}

bool hotspot_is_in_cache(const struct hotspot *vm, u64 pc)
{
	vec_for_each(heap, &vm->heaps)
		if (pc >= heap->start && pc < heap->end)
			return true;
	return false;
}

/* A site, or PcDesc, is an offset in the code that the compiler has described. They are sorted. */
static s64 site_offset(const struct hotspot *vm, const struct code_blob *blob, u64 site)
{
	return (s32)member(blob->sites, site * vm->at.site_size + vm->at.site_offset, 4);
}

static u64 first_site_from(const struct hotspot *vm, const struct code_blob *blob, s64 offset)
{
	u64 low = 0, high = blob->sites.size / vm->at.site_size;

	while (low < high) {
		u64 middle = (low + high) / 2;

		if (site_offset(vm, blob, middle) < offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Without a description there, it is the compiled method alone, at no line. */
static void read_scopes(const struct hotspot *vm, const struct code_blob *blob, u64 site,
			struct scopes *scopes)
{
	u64 next = member(blob->sites, site * vm->at.site_size + vm->at.site_scope, 4);

	for (scopes->count = 0; next && scopes->count < INLINING_MAX; scopes->count++) {
		struct cursor in = bytes_from(blob->scopes, next);
		struct java_scope *scope = &scopes->items[scopes->count];

		next = hotspot_take_number(vm, &in);
		scope->method =
			member(blob->metadata, (hotspot_take_number(vm, &in) - 1ULL) * 8, 8);
		/* The entry counts as -1. */
		scope->bytecode = MAX((s64)hotspot_take_number(vm, &in) - 1, 0);
	}
	if (next || !scopes->count || scopes->items[scopes->count - 1].method != blob->method) {
		scopes->items[0] = (struct java_scope){ blob->method, -1 };
		scopes->count = 1;
	}
}

/* Keeps the outer calls that @scopes and @other agree on, and the first method of both within. */
static void keep_common(struct hotspot *vm, struct scopes *scopes, const struct scopes *other,
			u64 time)
{
	u32 own = scopes->count - 1, theirs = other->count - 1;
	const struct java_method *method;

	while (own && theirs && scopes->items[own].bytecode == other->items[theirs].bytecode &&
	       scopes->items[own - 1].method == other->items[theirs - 1].method) {
		own--;
		theirs--;
	}
	method = hotspot_method(vm, scopes->items[own].method, time);
	if (method && hotspot_source(method, scopes->items[own].bytecode).line !=
			      hotspot_source(method, other->items[theirs].bytecode).line)
		scopes->items[own].bytecode = -1;
	scopes->count -= own;
	memmove(scopes->items, scopes->items + own, scopes->count * sizeof(*scopes->items));
}

u64 hotspot_name_label(const struct hotspot *vm, const char *label)
{
	return binaries_add_language_frames(vm->context->binaries, LANGUAGE_JAVA,
					    &(struct source_frame){ .function = label }, 1);
}

/*
 * By default the compiler describes only calls and safepoints. For a pc between two of those, the
 * next one may well be in another inlined method, so only what both have in common is certain.
 */
u64 hotspot_name_compiled(struct hotspot *vm, struct code_blob *blob, u64 pc, u64 time)
{
	struct map_slot *slot = map_insert(&blob->addresses, pc);
	struct source_frame frames[INLINING_MAX];
	s64 offset = (s64)(pc - blob->code_start);
	struct scopes scopes, before;
	u64 site;

	if (slot->number)
		return slot->number;
	site = first_site_from(vm, blob, offset);
	read_scopes(vm, blob, site, &scopes);
	if (site_offset(vm, blob, site) != offset && !vm->describes_every_pc) {
		read_scopes(vm, blob, site - 1, &before);
		keep_common(vm, &scopes, &before, time);
	}
	for (u32 i = 0; i < scopes.count; i++) {
		const struct java_method *method = hotspot_method(vm, scopes.items[i].method, time);

		if (!method)
			return hotspot_name_label(vm, "[unknown Java method]");
		frames[i] = hotspot_source(method, scopes.items[i].bytecode);
	}
	slot->number = binaries_add_language_frames(vm->context->binaries, LANGUAGE_JAVA, frames,
						    scopes.count);
	return slot->number;
}
