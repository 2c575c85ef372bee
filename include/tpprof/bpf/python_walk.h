/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * Walks the frames of one CPython thread. The interpreter reuses their memory within microseconds,
 * so a running thread is walked by a BPF program, at the moment of the sample. A thread that is
 * asleep is walked by tpprof itself. Both use the steps below, and differ in how they read memory.
 *
 * A walk lists each frame's code object by a key, and the names behind a key are sent once. Each
 * call of the C function that evaluates frames leaves a structure on the C stack. Its address, the
 * anchor, tells later between which native frames the Python frames belong.
 */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

#define PYTHON_FRAMES_MAX 1920
#define PYTHON_STEPS_MAX 9261 /* one for each thread that is tried, and for each frame */
#define PYTHON_TEXT_MAX 1024
#define PYTHON_LINES_MAX 28000
#define PYTHON_OBJECT_SIZE 256
#define PYTHON_THREAD_SIZE 512
#define PYTHON_SAME_C_FRAME 512 /* in bytes, between two locals of one call */

/* These are the same in every version that is supported. */
enum {
	PYTHON_OBJECT_TYPE = 8,
	PYTHON_OBJECT_LENGTH = 16,
	PYTHON_STRING_HASH = 24,
	PYTHON_STRING_STATE = 32,
	PYTHON_STATE_COMPACT = 1 << 5,
	PYTHON_STATE_ASCII = 1 << 6,
	PYTHON_BYTES_DATA = 32,
	PYTHON_FIRST_OWNER_ON_C_STACK = 3,
};

/* Offsets in the interpreter's structures. What a version lacks is 0. */
struct python_layout {
	__u16 minor; /* of the version */
	__u16 runtime_interpreters, interpreter_next, interpreter_threads;
	__u16 thread_next, thread_pthread, thread_tid, thread_frame, thread_cframe;
	__u16 cframe_previous, cframe_frame;
	__u16 frame_previous, frame_code, frame_instruction, frame_owner, frame_size;
	__u16 code_name, code_qualified_name, code_file, code_lines, code_first_line;
	__u16 code_instructions, code_size;
	__u16 ascii_data, compact_data; /* where the characters of a string begin */
	__u16 pthread_tid;              /* in the C library's struct pthread */
	__u16 only_gil_has_condition;   /* its other locks are semaphores */
	__u16 unused;
};

struct python_process {
	__u64 runtime, code_type; /* the addresses of _PyRuntime and PyCode_Type */
	__u64 text_start, text_end;
	__u64 since; /* when it began to run this interpreter */
	__u64 namespace_device, namespace_inode;
	struct python_layout layout;
};

enum python_message_kind {
	PYTHON_MESSAGE_WALK,
	PYTHON_MESSAGE_SLEEPER, /* the walk of a thread that was asleep when tpprof attached */
	PYTHON_MESSAGE_CODE,
};

struct python_message {
	__u32 kind;
	__s32 pid;
};

enum python_progress {
	PYTHON_GO_ON,
	PYTHON_DONE,
	PYTHON_TOO_DEEP,
	PYTHON_BROKEN, /* the interpreter was in the middle of changing its frames */
};

struct python_frame {
	__u64 code;        /* its key; 0 if it is unknown */
	__s32 instruction; /* its index; negative before the first */
	__u32 anchor;      /* the low half, in the outermost frame of each C call; else 0 */
};

/* Only the frames in use are sent. They run from the innermost outwards. */
struct python_walk {
	struct python_message message;
	__u64 began, ended;
	__u64 text_start, text_end;
	__s32 tid;
	__u32 count;
	__u32 lost;         /* walks so far that found no room */
	__u32 spare_anchor; /* 3.10: one more than there were frames */
	__u16 progress, minor, only_gil_has_condition, is_of_syscall;
	struct python_frame frames[PYTHON_FRAMES_MAX];
};

struct python_text {
	__u32 size, width; /* in bytes: of all characters and of each. 0 if it could not be read */
	__u8 characters[PYTHON_TEXT_MAX];
};

/* Only the part of @lines that is in use is sent. */
struct python_code {
	struct python_message message;
	__u64 key, address;
	__u32 minor, first_line;
	struct python_text name, file;
	__u32 lines_size;
	__u32 is_partial; /* some of it was in a page that is not resident */
	__u8 lines[PYTHON_LINES_MAX];
};

struct python_walker {
	struct python_process process;
	__u64 interpreter, thread, frame, cframe;
	__u64 outer_cframe, outer_frame; /* the next after @cframe, and its frame; 0 until read */
	__u64 landmark;   /* an earlier frame, to notice a list that runs in a circle */
	__u64 code, key;  /* of the latest frame */
	__u32 own_tid;    /* as the process sees it */
	__u32 has_thread; /* @thread is the one with that tid */
	__u64 object[PYTHON_OBJECT_SIZE / 8]; /* a copy of that frame, or of its code */
	struct python_walk walk;
};

struct python_settings {
	__u64 namespace_device, namespace_inode; /* tpprof's pid namespace; 0 for the first */
};

#ifdef PYTHON_READ
/*
 * The includer defines PYTHON_READ(walker, to, size, address), which is true on success, and
 * FORGET(), without which the compiler would drop the bounds that the BPF verifier asks for.
 */
#define PYTHON_STEP static inline __attribute__((always_inline))

PYTHON_STEP __u64 python_pointer(struct python_walker *walker, __u64 address)
{
	__u64 value = 0;

	return PYTHON_READ(walker, &value, sizeof(value), address) ? value : 0;
}

PYTHON_STEP bool python_copy_object(struct python_walker *walker, __u64 address, __u64 size)
{
	return PYTHON_READ(walker, walker->object, size & (PYTHON_OBJECT_SIZE - 1), address);
}

/* A member of the copied object, in the low bytes of the result. */
PYTHON_STEP __u64 python_member(const struct python_walker *walker, __u64 offset)
{
	return walker->object[offset % PYTHON_OBJECT_SIZE / 8] >> offset % 8 * 8;
}

/* Starts the walk at the state @thread, if that is the wanted thread's and has frames. */
PYTHON_STEP void python_try_thread(struct python_walker *walker, __u64 thread)
{
	const struct python_layout *at = &walker->process.layout;

	/* 3.10 keeps no tid, and early 3.11 keeps the parent's after a fork. */
	if ((!at->thread_tid ||
	     python_pointer(walker, thread + at->thread_tid) != walker->own_tid) &&
	    (at->minor > 11 ||
	     (__u32)python_pointer(walker, python_pointer(walker, thread + at->thread_pthread) +
						   at->pthread_tid) != walker->own_tid))
		return;
	walker->outer_cframe = 0;
	walker->cframe = at->thread_cframe ? python_pointer(walker, thread + at->thread_cframe) : 0;
	walker->frame =
		python_pointer(walker, at->thread_frame ? thread + at->thread_frame
							: walker->cframe + at->cframe_frame);
	if (!walker->frame)
		return;
	walker->thread = thread;
	walker->has_thread = true;
}

PYTHON_STEP void python_begin(struct python_walker *walker)
{
	struct python_walk *walk = &walker->walk;

	walker->thread = walker->landmark = walker->code = walker->has_thread = 0;
	walker->interpreter = python_pointer(
		walker, walker->process.runtime + walker->process.layout.runtime_interpreters);
	walk->text_start = walker->process.text_start;
	walk->text_end = walker->process.text_end;
	walk->minor = walker->process.layout.minor;
	walk->only_gil_has_condition = walker->process.layout.only_gil_has_condition;
	walk->count = walk->spare_anchor = 0;
}

/* The step until walker->has_thread: tries the next thread, of this interpreter or the next. */
PYTHON_STEP enum python_progress python_next_thread(struct python_walker *walker)
{
	const struct python_layout *at = &walker->process.layout;

	if (walker->thread) {
		walker->thread = python_pointer(walker, walker->thread + at->thread_next);
	} else if (walker->interpreter) {
		walker->thread =
			python_pointer(walker, walker->interpreter + at->interpreter_threads);
		walker->interpreter =
			python_pointer(walker, walker->interpreter + at->interpreter_next);
	} else {
		return PYTHON_DONE;
	}
	if (walker->thread)
		python_try_thread(walker, walker->thread);
	return PYTHON_GO_ON;
}

PYTHON_STEP __u64 python_mix(__u64 key, __u64 value)
{
	key = (key ^ value) * 0x9e3779b97f4a7c15ULL;
	return key ^ key >> 29;
}

/* Code objects are freed and their addresses reused, so the key covers what is in one too. */
PYTHON_STEP bool python_identify_code(struct python_walker *walker, __u64 code)
{
	const struct python_layout *at = &walker->process.layout;
	__u64 key = python_mix(walker->process.since, code);

	if (!python_copy_object(walker, code, at->code_size) ||
	    python_member(walker, PYTHON_OBJECT_TYPE) != walker->process.code_type)
		return false;
	key = python_mix(key, python_member(walker, PYTHON_OBJECT_LENGTH));
	key = python_mix(key, python_member(walker, at->code_qualified_name));
	key = python_mix(key, python_member(walker, at->code_file));
	key = python_mix(key, python_member(walker, at->code_lines));
	key = python_mix(key, (__u32)python_member(walker, at->code_first_line));
	walker->key = python_mix(key, python_pointer(walker, python_member(walker, at->code_name) +
								     PYTHON_STRING_HASH));
	walker->code = code;
	return true;
}

PYTHON_STEP bool python_copy_text(struct python_walker *walker, struct python_text *text,
				  __u64 string)
{
	const struct python_layout *at = &walker->process.layout;
	__u64 state = python_pointer(walker, string + PYTHON_STRING_STATE), width = state >> 2 & 7;
	__u64 size = python_pointer(walker, string + PYTHON_OBJECT_LENGTH) * width;

	text->size = text->width = 0;
	FORGET(size);
	if (!(state & PYTHON_STATE_COMPACT) || size > PYTHON_TEXT_MAX ||
	    !PYTHON_READ(walker, text->characters, size,
			 string + (state & PYTHON_STATE_ASCII ? at->ascii_data : at->compact_data)))
		return false;
	text->size = size;
	text->width = width;
	return true;
}

/* Describes the code object that was last identified. */
PYTHON_STEP void python_describe_code(struct python_walker *walker, struct python_code *code)
{
	const struct python_layout *at = &walker->process.layout;
	__u64 lines = python_member(walker, at->code_lines);
	__u64 size = python_pointer(walker, lines + PYTHON_OBJECT_LENGTH);

	code->message.kind = PYTHON_MESSAGE_CODE;
	code->message.pid = walker->walk.message.pid;
	code->key = walker->key;
	code->address = walker->code;
	code->minor = at->minor;
	code->first_line = python_member(walker, at->code_first_line);
	code->is_partial = !python_copy_text(walker, &code->name,
					     python_member(walker, at->code_qualified_name));
	code->is_partial |=
		!python_copy_text(walker, &code->file, python_member(walker, at->code_file));
	if (size > PYTHON_LINES_MAX)
		size = PYTHON_LINES_MAX;
	code->lines_size =
		PYTHON_READ(walker, code->lines, size, lines + PYTHON_BYTES_DATA) ? size : 0;
	code->is_partial |= !code->lines_size;
}

/* Before 3.12 the anchors are a list of their own. In 3.10 every frame has one. */
PYTHON_STEP __u32 python_take_cframe(struct python_walker *walker)
{
	const struct python_layout *at = &walker->process.layout;
	__u64 cframe = walker->cframe;

	if (!walker->outer_cframe) {
		walker->outer_cframe = python_pointer(walker, cframe + at->cframe_previous);
		if (at->minor == 11)
			walker->outer_frame =
				python_pointer(walker, walker->outer_cframe + at->cframe_frame);
	}
	/* The last one is part of the thread's state, and 3.10 leaves its link unset. */
	if (!walker->outer_cframe || cframe - walker->thread < PYTHON_THREAD_SIZE ||
	    (at->minor == 11 && walker->outer_frame != walker->frame))
		return 0;
	walker->cframe = walker->outer_cframe;
	walker->outer_cframe = 0;
	return (__u32)cframe | 1;
}

/*
 * For a few instructions around a yield, the innermost frame of 3.12 has no link to its caller. The
 * frames of the outer C calls are still certain, so the walk goes on there, below an unknown one.
 */
PYTHON_STEP enum python_progress python_skip_cframe(struct python_walker *walker)
{
	const struct python_layout *at = &walker->process.layout;
	struct python_frame *first = walker->walk.frames;

	if (walker->walk.count && !first->code)
		return PYTHON_BROKEN;
	*first = (struct python_frame){ .anchor = (__u32)walker->cframe | 1 };
	walker->walk.count = 1;
	walker->landmark = 0;
	walker->cframe = python_pointer(walker, walker->cframe + at->cframe_previous);
	walker->frame = python_pointer(walker, walker->cframe + at->cframe_frame);
	return PYTHON_GO_ON;
}

/* The step after that: adds a frame. If walker->code has changed, its names may have to be sent. */
PYTHON_STEP enum python_progress python_next_frame(struct python_walker *walker)
{
	const struct python_layout *at = &walker->process.layout;
	__u64 address = walker->frame, count = walker->walk.count, code, instruction;
	struct python_frame *frame;

	if (!address && at->minor == 12 && walker->cframe)
		return python_skip_cframe(walker);
	if (!address) {
		if (at->minor == 10)
			walker->walk.spare_anchor = python_take_cframe(walker);
		return PYTHON_DONE;
	}
	if (address == walker->landmark || !python_copy_object(walker, address, at->frame_size))
		return PYTHON_BROKEN;
	if (!(count & (count - 1)))
		walker->landmark = address;
	walker->frame = python_member(walker, at->frame_previous);
	if (at->frame_owner &&
	    (__u8)python_member(walker, at->frame_owner) >= PYTHON_FIRST_OWNER_ON_C_STACK) {
		/* In 3.12 the innermost of these lies beside the cframe, or frames were skipped. */
		if (walker->cframe &&
		    address - walker->cframe + PYTHON_SAME_C_FRAME > 2 * PYTHON_SAME_C_FRAME)
			return PYTHON_BROKEN;
		walker->cframe = 0;
		count--;
		FORGET(count);
		if (count < PYTHON_FRAMES_MAX && !walker->walk.frames[count].anchor)
			walker->walk.frames[count].anchor = (__u32)address | 1;
		return PYTHON_GO_ON;
	}
	FORGET(count);
	if (count >= PYTHON_FRAMES_MAX)
		return PYTHON_TOO_DEEP;
	frame = &walker->walk.frames[count];
	code = python_member(walker, at->frame_code) & ~7ULL; /* 3.14 keeps tags in the low bits */
	instruction = python_member(walker, at->frame_instruction);
	if (code != walker->code && !python_identify_code(walker, code))
		return PYTHON_BROKEN;
	frame->code = walker->key;
	frame->instruction =
		at->minor == 10 ? instruction : (instruction - code - at->code_instructions) >> 1;
	frame->anchor = at->minor < 12 ? python_take_cframe(walker) : 0;
	walker->walk.count = count + 1;
	return PYTHON_GO_ON;
}
#endif
