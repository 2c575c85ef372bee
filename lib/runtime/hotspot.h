/*
 * HotSpot describes its own structures in a table called VMStructs, for debuggers. With that, the
 * code cache and the classes of a running JVM can be read from outside. What changes quickly, the
 * frames, is in the sample's copy of the stack. What is read afterwards changes slowly, and each
 * piece is checked again before it serves a later sample.
 */
#pragma once

#include "module.h"
#include "tpprof/base/cursor.h"
#include "tpprof/base/map.h"
#include "tpprof/base/units.h"
#include "tpprof/symbol/binary.h"

#define NO_FIELD UINT64_MAX
/* Memory that was just in use is freed only after a collection, and then has to be filled again. */
#define STAYS_VALID (20 * NSEC_PER_MSEC)

/* Offsets, sizes, and the addresses of static members. Some are only in some versions. */
struct hotspot_fields {
	u64 version, heaps, interpreter, call_stub_return, flags, flag_count;
	u64 flag_name, flag_address, flag_size;
	u64 array_length, array_items, queue_start, queue_size, codelet_size, codelet_name;
	u64 heap_memory, heap_segments, heap_shift, space_start, space_end, block_used, block_size;
	u64 blob_name, blob_size, blob_frame_size, blob_frame_complete, blob_code_end;
	u64 blob_code, blob_code_offset;
	u64 blob_mutable, blob_mutable_size, blob_relocation_size;
	u64 compiled_size, compiled_method, compiled_id, compiled_stubs, compiled_original_pc;
	u64 compiled_entry, compiled_entry_offset, compiled_loop_entry;
	u64 compiled_deopt, compiled_deopt_offset, compiled_handle_deopt,
		compiled_handle_deopt_offset;
	u64 compiled_metadata, compiled_scopes, compiled_scopes_offset, compiled_sites;
	u64 compiled_dependencies, compiled_immutable, compiled_immutable_size;
	u64 site_offset, site_scope, site_size;
	u64 method_body, body_pool, body_words, body_flags, body_code_size, body_name, body_size;
	u64 pool_class, pool_file, pool_size, class_name, symbol_length, symbol_text;
};

struct code_heap {
	u64 start, end, segments;
	u32 shift;
};

/* The interpreter is made of codelets: one for each bytecode, and some for calls and returns. */
enum codelet_kind {
	CODELET_PLAIN,
	CODELET_ENTRY,  /* builds a method's frame */
	CODELET_RETURN, /* takes it down */
	CODELET_CALL,   /* makes a call, or goes on after one */
};

struct codelet {
	u64 start;
	enum codelet_kind kind;
};

struct hotspot {
	const struct runtime_context *context;
	s32 pid;
	struct mmap_record library; /* owns its path */
	bool was_opened, is_readable;

	struct hotspot_fields at;
	u32 version;
	bool describes_every_pc; /* -XX:+DebugNonSafepoints */
	VEC(struct code_heap) heaps;
	u64 interpreter_start, interpreter_end, call_stub_return;
	VEC(struct codelet) codelets;

	struct map blobs;    /* by their address */
	struct map segments; /* the address of a blob, by where code was found in it */
	struct map methods;
	bool frees_code;        /* it has been seen to */
	u32 newest_compilation; /* of those that were read soon after a sample */
};

/* hotspot_structs.c */
MUST_CHECK struct error *hotspot_open(struct hotspot *vm);
bool hotspot_is_in_interpreter(struct hotspot *vm, u64 pc);
/* For a @pc in the interpreter. */
enum codelet_kind hotspot_codelet_at(const struct hotspot *vm, u64 pc);
bool hotspot_has_ended(const struct hotspot *vm);
/* A number of up to 8 bytes from the JVM's memory, or 0. */
u64 hotspot_read(const struct hotspot *vm, u64 address, size_t size);
/* For the caller to free; NULL if it is too long or cannot be read. */
u8 *hotspot_copy(const struct hotspot *vm, u64 address, u64 size);
/* The start of a C string, or "". */
struct jvm_text {
	char text[64];
};
struct jvm_text hotspot_text(const struct hotspot *vm, u64 address);

/* hotspot_methods.c */
struct java_line {
	u32 bytecode, line;
};

struct java_method {
	u64 checked; /* when it was last found in the JVM */
	u64 body, pool, name_symbol;
	char *name, *file;
	u64 code_start; /* of its bytecode */
	u32 code_size, first_line;
	VEC(struct java_line) lines;
	struct map addresses; /* for interpreted frames, by bytecode index */
};

/* The method at @address, for a sample at @time; or NULL if none is there. */
struct java_method *hotspot_method(struct hotspot *vm, u64 address, u64 time);
void hotspot_method_free(struct java_method *method);
/* At a negative @bytecode index it has no line. */
struct source_frame hotspot_source(const struct java_method *method, s64 bytecode);
/* A number in the JVM's compressed form. */
u32 hotspot_take_number(const struct hotspot *vm, struct cursor *in);

/* hotspot_blobs.c */
struct copied_bytes {
	u8 *data;
	u64 size;
};

/* A compiled method, or a piece of the JVM's own generated code. */
struct code_blob {
	u64 found, checked; /* when it was first and last seen in the JVM */
	u64 start, identity;
	struct jvm_text name;
	u64 code_start;
	struct copied_bytes code;
	u64 frame_size; /* in bytes, with the return address; 0 if it has none of a fixed size */
	s64 frame_complete; /* from which offset in the code it is there; negative if unknown */

	u64 method;      /* this and the rest are 0 unless it is a compiled method */
	u32 compilation; /* these numbers count up */
	u64 entry, loop_entry, stubs, deopt[2], original_pc;
	struct copied_bytes sites, scopes, metadata;
	struct map addresses; /* by pc */
};

/* The blob that holds @pc, for a sample at @time; or NULL. It lasts until the next call. */
struct code_blob *hotspot_blob(struct hotspot *vm, u64 pc, u64 time);
bool hotspot_is_in_cache(const struct hotspot *vm, u64 pc);
void hotspot_blob_free(struct code_blob *blob);
/* False if this compiled method may have taken the place of the code that ran at @time. */
bool hotspot_was_there(struct hotspot *vm, const struct code_blob *blob, u64 time);
/* The address, for a callchain, of the methods at @pc of a compiled method. */
u64 hotspot_name_compiled(struct hotspot *vm, struct code_blob *blob, u64 pc, u64 time);
u64 hotspot_name_label(const struct hotspot *vm, const char *label);
