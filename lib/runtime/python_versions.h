/*
 * Where each version of CPython keeps what a walk needs, on a 64-bit machine. The tests compile
 * this file with each version's own headers, and compare.
 */
#pragma once

#include "tpprof/bpf/python_walk.h"

#define PYTHON_MINOR_FIRST 10
#define PYTHON_MINOR_FIRST_PUBLISHED 13
#define PYTHON_MINOR_LAST 14

/* The first words of _Py_DebugOffsets, with which _PyRuntime begins from 3.13 on. */
enum {
	PUBLISHED_COOKIE,
	PUBLISHED_VERSION,
	PUBLISHED_FREE_THREADED,
	PUBLISHED_WORDS = 96
};

/*
 * Up to 3.12 these are offsets. From 3.13 on the interpreter publishes them, and each number here
 * is the index of the word in _Py_DebugOffsets that has the offset.
 */
/* clang-format off */
static const struct python_layout python_versions[] = {
	{ .minor = 10, .runtime_interpreters = 32, .interpreter_next = 0, .interpreter_threads = 8,
	  .thread_next = 8, .thread_pthread = 176, .thread_frame = 24, .thread_cframe = 48,
	  .cframe_previous = 8,
	  .frame_previous = 24, .frame_code = 32, .frame_instruction = 96,
	  .code_name = 112, .code_qualified_name = 112, .code_file = 104, .code_lines = 120,
	  .code_first_line = 40, .ascii_data = 48 },
	{ .minor = 11, .runtime_interpreters = 40, .interpreter_next = 0, .interpreter_threads = 16,
	  .thread_next = 8, .thread_pthread = 152, .thread_tid = 160, .thread_cframe = 56,
	  .cframe_previous = 16, .cframe_frame = 8,
	  .frame_previous = 48, .frame_code = 32, .frame_instruction = 56,
	  .code_name = 120, .code_qualified_name = 128, .code_file = 112, .code_lines = 136,
	  .code_first_line = 72, .code_instructions = 184, .ascii_data = 48 },
	{ .minor = 12, .runtime_interpreters = 40, .interpreter_next = 0, .interpreter_threads = 72,
	  .thread_next = 8, .thread_tid = 144, .thread_cframe = 56,
	  .cframe_previous = 8, .cframe_frame = 0,
	  .frame_previous = 8, .frame_code = 0, .frame_instruction = 56, .frame_owner = 70,
	  .code_name = 120, .code_qualified_name = 128, .code_file = 112, .code_lines = 136,
	  .code_first_line = 68, .code_instructions = 192, .ascii_data = 40 },
	{ .minor = 13, .runtime_interpreters = 5, .interpreter_next = 8, .interpreter_threads = 9,
	  .thread_next = 21, .thread_tid = 25, .thread_frame = 23,
	  .frame_previous = 29, .frame_code = 30, .frame_instruction = 31, .frame_owner = 33,
	  .code_name = 36, .code_qualified_name = 37, .code_file = 35, .code_lines = 38,
	  .code_first_line = 39, .code_instructions = 43, .ascii_data = 70 },
	{ .minor = 14, .runtime_interpreters = 5, .interpreter_next = 8, .interpreter_threads = 9,
	  .thread_next = 24, .thread_tid = 28, .thread_frame = 26,
	  .frame_previous = 32, .frame_code = 33, .frame_instruction = 34, .frame_owner = 36,
	  .code_name = 41, .code_qualified_name = 42, .code_file = 40, .code_lines = 43,
	  .code_first_line = 44, .code_instructions = 48, .ascii_data = 80 },
};
/* clang-format on */

/* A string that is not ASCII has this many more bytes before its characters. */
#define PYTHON_COMPACT_EXTRA(minor) ((minor) < 12 ? 24 : 16)
