/*
 * Compiled with the headers of one version of CPython: prints each number of tpprof's table for
 * that version that the headers contradict, and then how many it has compared.
 */
#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#include <stddef.h>
#if PY_MINOR_VERSION > 10
#include <internal/pycore_frame.h>
#endif

#include "lib/runtime/python_versions.h"

static int compared;

static void compare(const char *name, size_t listed, size_t actual)
{
	compared++;
	if (listed != actual)
		printf("%s is %zu, not %zu\n", name, actual, listed);
}

#define SAME(listed, actual) compare(#listed, listed, actual)
#define OFFSET(member, type, field) SAME(at->member, offsetof(type, field))
#define INDEX(member, field) SAME(at->member, offsetof(_Py_DebugOffsets, field) / 8)

int main(void)
{
	const struct python_layout *at = &python_versions[PY_MINOR_VERSION - PYTHON_MINOR_FIRST];
	PyASCIIObject string = { .state = { .kind = 4, .compact = 1, .ascii = 1 } };

	SAME(at->minor, PY_MINOR_VERSION);
	SAME(PYTHON_OBJECT_TYPE, offsetof(PyObject, ob_type));
	SAME(PYTHON_OBJECT_LENGTH, offsetof(PyASCIIObject, length));
	SAME(PYTHON_STRING_HASH, offsetof(PyASCIIObject, hash));
	SAME(4 << 2 | PYTHON_STATE_COMPACT | PYTHON_STATE_ASCII,
	     ((unsigned char *)&string)[PYTHON_STRING_STATE]);
	SAME(PYTHON_BYTES_DATA, offsetof(PyBytesObject, ob_sval));
	SAME(PYTHON_COMPACT_EXTRA(at->minor), sizeof(PyCompactUnicodeObject) - sizeof(string));
#if PY_MINOR_VERSION >= 13
	INDEX(runtime_interpreters, runtime_state.interpreters_head);
	INDEX(interpreter_next, interpreter_state.next);
	INDEX(interpreter_threads, interpreter_state.threads_head);
	INDEX(thread_next, thread_state.next);
	INDEX(thread_tid, thread_state.native_thread_id);
	INDEX(thread_frame, thread_state.current_frame);
	INDEX(frame_previous, interpreter_frame.previous);
	INDEX(frame_code, interpreter_frame.executable);
	INDEX(frame_instruction, interpreter_frame.instr_ptr);
	INDEX(frame_owner, interpreter_frame.owner);
	INDEX(code_name, code_object.name);
	INDEX(code_qualified_name, code_object.qualname);
	INDEX(code_file, code_object.filename);
	INDEX(code_lines, code_object.linetable);
	INDEX(code_first_line, code_object.firstlineno);
	INDEX(code_instructions, code_object.co_code_adaptive);
	INDEX(ascii_data, unicode_object.asciiobject_size);
#else
	OFFSET(runtime_interpreters, _PyRuntimeState, interpreters.head);
	OFFSET(interpreter_next, PyInterpreterState, next);
	OFFSET(thread_next, PyThreadState, next);
	OFFSET(thread_cframe, PyThreadState, cframe);
	OFFSET(code_name, PyCodeObject, co_name);
	OFFSET(code_file, PyCodeObject, co_filename);
	OFFSET(code_lines, PyCodeObject, co_linetable);
	OFFSET(code_first_line, PyCodeObject, co_firstlineno);
	SAME(at->ascii_data, sizeof(string));
#endif
#if PY_MINOR_VERSION == 11 || PY_MINOR_VERSION == 12
	OFFSET(interpreter_threads, PyInterpreterState, threads.head);
	OFFSET(thread_tid, PyThreadState, native_thread_id);
	OFFSET(cframe_frame, _PyCFrame, current_frame);
	OFFSET(frame_previous, _PyInterpreterFrame, previous);
	OFFSET(frame_code, _PyInterpreterFrame, f_code);
	OFFSET(frame_instruction, _PyInterpreterFrame, prev_instr);
	OFFSET(code_qualified_name, PyCodeObject, co_qualname);
	OFFSET(code_instructions, PyCodeObject, co_code_adaptive);
#endif
#if PY_MINOR_VERSION == 12
	OFFSET(frame_owner, _PyInterpreterFrame, owner);
	SAME(PYTHON_FIRST_OWNER_ON_C_STACK, FRAME_OWNED_BY_CSTACK);
#elif PY_MINOR_VERSION == 11
	OFFSET(thread_pthread, PyThreadState, thread_id);
	OFFSET(cframe_previous, _PyCFrame, previous);
#elif PY_MINOR_VERSION == 10
	OFFSET(interpreter_threads, PyInterpreterState, tstate_head);
	OFFSET(thread_pthread, PyThreadState, thread_id);
	OFFSET(thread_frame, PyThreadState, frame);
	OFFSET(cframe_previous, CFrame, previous);
	OFFSET(frame_previous, PyFrameObject, f_back);
	OFFSET(frame_code, PyFrameObject, f_code);
	OFFSET(frame_instruction, PyFrameObject, f_lasti);
	OFFSET(code_qualified_name, PyCodeObject, co_name);
#endif
	printf("compared %d\n", compared);
	return 0;
}
