/* Reads VMStructs, and through it the few global things that a walk needs. */
#include <errno.h>
#include <stddef.h>

#include "hotspot.h"
#include "process.h"
#include "tpprof/base/words.h"

#define VERSION_FIRST 17
#define VERSION_LAST 25
#define ENTRIES_MAX 4096
#define COPY_MAX (16 * MIB)
#define HEAPS_MAX 8
#define SMALLEST_PAGE 4096

/* Without a field, it is the size of the type. A member may be listed under several names. */
struct wanted {
	const char *type, *field;
	size_t member;
	bool is_optional;
};

/* clang-format off */
#define NEEDED(type, field, member) { type, field, offsetof(struct hotspot_fields, member), false }
#define IF_ANY(type, field, member) { type, field, offsetof(struct hotspot_fields, member), true }
/* clang-format on */

static const struct wanted wanted[] = {
	NEEDED("Abstract_VM_Version", "_vm_major_version", version),
	NEEDED("CodeCache", "_heaps", heaps),
	NEEDED("AbstractInterpreter", "_code", interpreter),
	NEEDED("StubRoutines", "_call_stub_return_address", call_stub_return),
	NEEDED("JVMFlag", "flags", flags),
	NEEDED("JVMFlag", "numFlags", flag_count),
	NEEDED("JVMFlag", "_name", flag_name),
	NEEDED("JVMFlag", "_addr", flag_address),
	NEEDED("JVMFlag", "", flag_size),
	NEEDED("GrowableArrayBase", "_len", array_length),
	NEEDED("GrowableArray<int>", "_data", array_items),
	NEEDED("StubQueue", "_stub_buffer", queue_start),
	NEEDED("StubQueue", "_buffer_limit", queue_size),
	NEEDED("InterpreterCodelet", "_size", codelet_size),
	NEEDED("InterpreterCodelet", "_description", codelet_name),
	NEEDED("CodeHeap", "_memory", heap_memory),
	NEEDED("CodeHeap", "_segmap", heap_segments),
	NEEDED("CodeHeap", "_log2_segment_size", heap_shift),
	NEEDED("VirtualSpace", "_low_boundary", space_start),
	NEEDED("VirtualSpace", "_high_boundary", space_end),
	NEEDED("HeapBlock::Header", "_used", block_used),
	NEEDED("HeapBlock", "", block_size),
	NEEDED("CodeBlob", "_name", blob_name),
	NEEDED("CodeBlob", "_size", blob_size),
	NEEDED("CodeBlob", "_frame_size", blob_frame_size),
	NEEDED("CodeBlob", "_frame_complete_offset", blob_frame_complete),
	NEEDED("CodeBlob", "_data_offset", blob_code_end),
	NEEDED("nmethod", "", compiled_size),
	NEEDED("nmethod", "_method", compiled_method),
	NEEDED("CompiledMethod", "_method", compiled_method),
	NEEDED("nmethod", "_compile_id", compiled_id),
	NEEDED("nmethod", "_stub_offset", compiled_stubs),
	NEEDED("nmethod", "_orig_pc_offset", compiled_original_pc),
	NEEDED("nmethod", "_osr_entry_point", compiled_loop_entry),
	NEEDED("nmethod", "_scopes_pcs_offset", compiled_sites),
	NEEDED("PcDesc", "_pc_offset", site_offset),
	NEEDED("PcDesc", "_scope_decode_offset", site_scope),
	NEEDED("PcDesc", "", site_size),
	NEEDED("Method", "_constMethod", method_body),
	NEEDED("ConstMethod", "_constants", body_pool),
	NEEDED("ConstMethod", "_constMethod_size", body_words),
	NEEDED("ConstMethod", "_flags", body_flags),
	NEEDED("ConstMethod", "_flags._flags", body_flags),
	NEEDED("ConstMethod", "_code_size", body_code_size),
	NEEDED("ConstMethod", "_name_index", body_name),
	NEEDED("ConstMethod", "", body_size),
	NEEDED("ConstantPool", "_pool_holder", pool_class),
	NEEDED("ConstantPool", "_source_file_name_index", pool_file),
	NEEDED("ConstantPool", "", pool_size),
	NEEDED("Klass", "_name", class_name),
	NEEDED("Symbol", "_length", symbol_length),
	NEEDED("Symbol", "_body", symbol_text),
	/* In 17 and 21, a compiled method holds all its tables. */
	IF_ANY("CodeBlob", "_code_begin", blob_code),
	IF_ANY("nmethod", "_verified_entry_point", compiled_entry),
	IF_ANY("CompiledMethod", "_deopt_handler_begin", compiled_deopt),
	IF_ANY("CompiledMethod", "_deopt_mh_handler_begin", compiled_handle_deopt),
	IF_ANY("nmethod", "_metadata_offset", compiled_metadata),
	IF_ANY("CompiledMethod", "_scopes_data_begin", compiled_scopes),
	IF_ANY("nmethod", "_dependencies_offset", compiled_dependencies),
	/* In 25 it points to them. */
	IF_ANY("CodeBlob", "_code_offset", blob_code_offset),
	IF_ANY("nmethod", "_verified_entry_offset", compiled_entry_offset),
	IF_ANY("nmethod", "_deopt_handler_offset", compiled_deopt_offset),
	IF_ANY("nmethod", "_deopt_mh_handler_offset", compiled_handle_deopt_offset),
	IF_ANY("CodeBlob", "_mutable_data", blob_mutable),
	IF_ANY("CodeBlob", "_mutable_data_size", blob_mutable_size),
	IF_ANY("CodeBlob", "_relocation_size", blob_relocation_size),
	IF_ANY("nmethod", "_scopes_data_offset", compiled_scopes_offset),
	IF_ANY("nmethod", "_immutable_data", compiled_immutable),
	IF_ANY("nmethod", "_immutable_data_size", compiled_immutable_size),
};

/* The variables that say where a table is, and where each part of its entries. */
enum {
	TABLE,
	STRIDE,
	TYPE,
	VALUE,
	FIELD,
	IS_STATIC,
	ADDRESS,
	PARTS
};

static const char *const field_table[PARTS] = {
	"gHotSpotVMStructs",
	"gHotSpotVMStructEntryArrayStride",
	"gHotSpotVMStructEntryTypeNameOffset",
	"gHotSpotVMStructEntryOffsetOffset",
	"gHotSpotVMStructEntryFieldNameOffset",
	"gHotSpotVMStructEntryIsStaticOffset",
	"gHotSpotVMStructEntryAddressOffset",
};

static const char *const type_table[FIELD] = {
	"gHotSpotVMTypes",
	"gHotSpotVMTypeEntryArrayStride",
	"gHotSpotVMTypeEntryTypeNameOffset",
	"gHotSpotVMTypeEntrySizeOffset",
};

u64 hotspot_read(const struct hotspot *vm, u64 address, size_t size)
{
	u64 value = 0;

	return process_read(vm->pid, &value, size, address) ? value : 0;
}

bool hotspot_has_ended(const struct hotspot *vm)
{
	return !hotspot_read(vm, vm->at.version, 4);
}

u8 *hotspot_copy(const struct hotspot *vm, u64 address, u64 size)
{
	u8 *copy = size <= COPY_MAX ? mem_array(size + 1, 1) : NULL;

	if (copy && process_read(vm->pid, copy, size, address))
		return copy;
	free(copy);
	return NULL;
}

struct jvm_text hotspot_text(const struct hotspot *vm, u64 address)
{
	struct jvm_text text = { 0 };
	size_t size = sizeof(text.text) - 1;

	if (!process_read(vm->pid, text.text, size, address))
		process_read(vm->pid, text.text, MIN(size, -address % SMALLEST_PAGE), address);
	return text;
}

static u64 *member_of(struct hotspot *vm, const struct wanted *want)
{
	return (u64 *)((char *)&vm->at + want->member);
}

static void take_entry(struct hotspot *vm, const char *type, const u64 *parts, u64 entry)
{
	struct jvm_text field = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(wanted); i++) {
		bool is_static;

		if (strcmp(wanted[i].type, type) != 0)
			continue;
		if (parts[FIELD] && !*field.text)
			field = hotspot_text(vm, hotspot_read(vm, entry + parts[FIELD], 8));
		if (strcmp(wanted[i].field, field.text) != 0)
			continue;
		is_static = parts[FIELD] && hotspot_read(vm, entry + parts[IS_STATIC], 4);
		*member_of(vm, &wanted[i]) =
			hotspot_read(vm, entry + parts[is_static ? ADDRESS : VALUE], 8);
	}
}

/* False, with errno set, if the JVM's memory cannot be read. */
static bool read_table(struct hotspot *vm, const struct mapped_elf *file, const char *const *names,
		       size_t count)
{
	u64 parts[PARTS] = { 0 }, last_type = 0;
	struct jvm_text type = { 0 };

	mapped_elf_find(file, names, count, parts);
	for (size_t i = 0; i < count; i++)
		if (parts[i] && !process_read(vm->pid, &parts[i], sizeof(u64), parts[i]))
			return false;
	for (u64 i = 0; i < ENTRIES_MAX; i++) {
		u64 entry = parts[TABLE] + i * parts[STRIDE];
		u64 name = hotspot_read(vm, entry + parts[TYPE], 8);

		if (!name)
			break;
		if (name != last_type)
			type = hotspot_text(vm, last_type = name);
		take_entry(vm, type.text, parts, entry);
	}
	return true;
}

static bool has_all_fields(struct hotspot *vm)
{
	for (size_t i = 0; i < ARRAY_SIZE(wanted); i++)
		if (!wanted[i].is_optional && *member_of(vm, &wanted[i]) == NO_FIELD)
			return false;
	return vm->at.site_size &&
	       (vm->at.compiled_scopes != NO_FIELD || vm->at.blob_mutable != NO_FIELD);
}

static void find_heaps(struct hotspot *vm)
{
	const struct hotspot_fields *at = &vm->at;
	u64 array = hotspot_read(vm, at->heaps, 8);
	u64 count = hotspot_read(vm, array + at->array_length, 4);

	for (u64 i = 0; i < MIN(count, HEAPS_MAX); i++) {
		u64 heap =
			hotspot_read(vm, hotspot_read(vm, array + at->array_items, 8) + i * 8, 8);
		const struct code_heap found = {
			.start = hotspot_read(vm, heap + at->heap_memory + at->space_start, 8),
			.end = hotspot_read(vm, heap + at->heap_memory + at->space_end, 8),
			.segments = hotspot_read(vm, heap + at->heap_segments + at->space_start, 8),
			.shift = hotspot_read(vm, heap + at->heap_shift, 4) % 32,
		};

		vec_push(&vm->heaps, found);
	}
}

static bool flag_is_set(const struct hotspot *vm, const char *name)
{
	const struct hotspot_fields *at = &vm->at;
	u64 flag = hotspot_read(vm, at->flags, 8), count = hotspot_read(vm, at->flag_count, 8);

	for (u64 i = 0; i < MIN(count, ENTRIES_MAX); i++, flag += at->flag_size)
		if (!strcmp(hotspot_text(vm, hotspot_read(vm, flag + at->flag_name, 8)).text, name))
			return hotspot_read(vm, hotspot_read(vm, flag + at->flag_address, 8), 1);
	return false;
}

static void find_interpreter(struct hotspot *vm)
{
	u64 queue = hotspot_read(vm, vm->at.interpreter, 8);

	vm->call_stub_return = hotspot_read(vm, vm->at.call_stub_return, 8);
	vm->interpreter_start = hotspot_read(vm, queue + vm->at.queue_start, 8);
	vm->interpreter_end =
		vm->interpreter_start + hotspot_read(vm, queue + vm->at.queue_size, 4);
}

static enum codelet_kind kind_of_codelet(const char *name)
{
	if (starts_with(name, "method entry point"))
		return CODELET_ENTRY;
	if (strstr(name, "invoke") || strstr(name, "entry points"))
		return CODELET_CALL;
	return strstr(name, "return") ? CODELET_RETURN : CODELET_PLAIN;
}

static void find_codelets(struct hotspot *vm)
{
	u64 start = vm->interpreter_start, size;

	while (start < vm->interpreter_end && vm->codelets.count < ENTRIES_MAX &&
	       (size = hotspot_read(vm, start + vm->at.codelet_size, 4))) {
		struct jvm_text name =
			hotspot_text(vm, hotspot_read(vm, start + vm->at.codelet_name, 8));

		vec_push(&vm->codelets, ((struct codelet){ start, kind_of_codelet(name.text) }));
		start += size;
	}
}

/*
 * The JVM generates the interpreter a little after its first stubs, and then gives back the room
 * that was left over. So it is read for good only once code has run in that room.
 */
bool hotspot_is_in_interpreter(struct hotspot *vm, u64 pc)
{
	if (!vm->interpreter_start)
		find_interpreter(vm);
	if (!vm->codelets.count && pc >= vm->interpreter_start && pc < vm->interpreter_end) {
		find_interpreter(vm);
		find_codelets(vm);
	}
	return pc >= vm->interpreter_start && pc < vm->interpreter_end;
}

enum codelet_kind hotspot_codelet_at(const struct hotspot *vm, u64 pc)
{
	enum codelet_kind kind = CODELET_PLAIN;

	for (size_t i = 0; i < vm->codelets.count && vm->codelets.items[i].start <= pc; i++)
		kind = vm->codelets.items[i].kind;
	return kind;
}

static struct error *explain_unreadable(const struct hotspot *vm, int errnum)
{
	if (errnum == ESRCH)
		return error_new("a JVM ended before its methods could be read");
	return error_remedy(error_errno(errnum, "cannot read the methods of the JVM %d", vm->pid),
			    "run as root, or with CAP_SYS_PTRACE");
}

struct error *hotspot_open(struct hotspot *vm)
{
	AUTO(mapped_elf_close) struct mapped_elf file = { .fd = -1 };

	memset(&vm->at, 0xff, sizeof(vm->at));
	if (!mapped_elf_open(&file, &vm->library))
		return error_remedy(error_new("cannot open %s, so stacks have no Java frames",
					      vm->library.path),
				    "run as root, or restart the JVM if it has been upgraded");
	if (!read_table(vm, &file, field_table, ARRAY_SIZE(field_table)) ||
	    !read_table(vm, &file, type_table, ARRAY_SIZE(type_table)))
		return explain_unreadable(vm, errno);
	vm->version = (u32)hotspot_read(vm, vm->at.version, 4);
	if (!vm->version && errno == ESRCH)
		return explain_unreadable(vm, errno);
	if (vm->version < VERSION_FIRST || vm->version > VERSION_LAST || !has_all_fields(vm))
		return error_remedy(
			error_new("%s is a JVM that tpprof does not know, so its stacks have no "
				  "Java frames",
				  vm->library.path),
			"use HotSpot 17, 21 or 25, or run with -XX:+PreserveFramePointer and write "
			"a perf map with 'jcmd PID Compiler.perfmap'");
	find_heaps(vm);
	vm->describes_every_pc = flag_is_set(vm, "DebugNonSafepoints");
	return NULL;
}
