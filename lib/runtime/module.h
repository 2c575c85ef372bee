/* What a runtime's module provides. To add one, write these functions and list it in runtime.c. */
#pragma once

#include "tpprof/base/error.h"
#include "tpprof/runtime/runtime.h"

struct runtime_context {
	struct binaries *binaries;
	struct notices *notices;
	bool live;
};

/* A stack while it is being made. Its lists run from the innermost frame outwards. */
struct runtime_stack {
	const struct runtime_sample *sample;
	const struct unwind_input *input;
	u64 *ips; /* with room for input->max_frames */
	u32 count;
	enum stack_cut cut;
};

/* @process is the module's own state for one process. Only the first three must be there. */
struct runtime_module {
	/* Whether a process that maps this code runs the runtime. */
	bool (*recognises)(const struct mmap_record *mmap);
	/* @mmap is NULL for a child, and for a process of which a message has come first. */
	void *(*process_new)(const struct runtime_context *context, s32 pid,
			     const struct mmap_record *mmap);
	void (*process_free)(void *process);
	bool survives_fork;

	void (*take_message)(void *process, const void *message, size_t size, u64 replayed);
	void (*forget_thread)(void *process, s32 tid);
	/* As unwind_input.step_generated. @stack has the frames so far. */
	enum generated_step (*step)(void *process, const struct runtime_stack *stack,
				    struct generated_frame *frame);
	/* Changes the unwound stack. */
	void (*rewrite)(void *process, struct runtime_stack *stack);
};

enum runtime_id {
	RUNTIME_PYTHON,
	RUNTIME_HOTSPOT,
	RUNTIME_COUNT,
};

extern const struct runtime_module python_module, hotspot_module;

/* The beginning of a RECORD_RUNTIME. What follows is for the module to read. */
struct runtime_record {
	struct record header;
	u32 runtime;
	s32 pid; /* 0 for a notice, whose text follows */
} __attribute__((packed, may_alias));

/* The function at @address in the process of @stack, or "". */
const char *runtime_function_at(const struct runtime_stack *stack, u64 address);
