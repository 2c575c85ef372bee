/* Recognises a CPython interpreter by what it exports, which stripping does not remove. */
#include <stddef.h>

#include "process.h"
#include "python.h"
#include "python_versions.h"
#include "tpprof/base/words.h"

/* In glibc's struct pthread. */
#ifdef __aarch64__
#define PTHREAD_TID 208
#else
#define PTHREAD_TID 720
#endif

enum {
	RUNTIME,
	CODE_TYPE,
	EVALUATE,
	VERSION,
	NEW_IN_3_10,
	SEMAPHORE,
	DEBUG_OBJECTS,
	SYMBOLS
};

static const char *const symbol_names[SYMBOLS] = {
	[RUNTIME] = "_PyRuntime",
	[CODE_TYPE] = "PyCode_Type",
	[EVALUATE] = "PyEval_EvalFrameEx",
	[VERSION] = "Py_Version", /* from 3.11 on */
	[NEW_IN_3_10] = "PyIter_Send",
	[SEMAPHORE] = "sem_trywait",
	[DEBUG_OBJECTS] = "_Py_ForgetReference",
};

bool python_may_be_interpreter(const struct mmap_record *mmap)
{
	const char *name = path_basename(mmap->path);

	return strstr(name, "python") && !strstr(name, ".cpython-");
}

static struct error *refuse(const struct mmap_record *mmap, const char *what)
{
	return error_remedy(
		error_new("%s is %s, so its stacks have no Python frames", mmap->path, what),
		"use a regular build of CPython 3.%d to 3.%d", PYTHON_MINOR_FIRST,
		PYTHON_MINOR_LAST);
}

/* Turns the indices of @layout into the offsets that @published has for them. */
static void take_published(struct python_layout *layout, const u64 *published)
{
	for (size_t at = offsetof(struct python_layout, runtime_interpreters); at < sizeof(*layout);
	     at += sizeof(u16)) {
		u16 *member = (u16 *)((char *)layout + at);

		if (*member)
			*member = (u16)published[*member];
	}
}

static void complete(struct python_layout *at, bool has_semaphores)
{
	at->frame_size = MAX(MAX(at->frame_previous, at->frame_instruction), at->frame_code) + 8;
	at->frame_size = MAX(at->frame_size, at->frame_owner + 1);
	at->code_size = MAX(MAX(at->code_lines, at->code_qualified_name), at->code_file) + 8;
	at->compact_data = at->ascii_data + PYTHON_COMPACT_EXTRA(at->minor);
	at->pthread_tid = PTHREAD_TID;
	at->only_gil_has_condition = has_semaphores;
}

struct error *python_inspect(const struct mmap_record *mmap, struct python_process *process)
{
	AUTO(mapped_elf_close) struct mapped_elf file = { .fd = -1 };
	u64 symbols[SYMBOLS], published[PUBLISHED_WORDS], version = 0;
	u32 minor;

	*process = (struct python_process){ 0 };
	if (!mapped_elf_open(&file, mmap))
		return NULL;
	mapped_elf_find(&file, symbol_names, SYMBOLS, symbols);
	if (symbols[EVALUATE] <= SYMBOL_IMPORTED)
		return NULL;
	mapped_elf_read(&file, &version, sizeof(version), symbols[VERSION]);
	minor = version >> 24 == 3                 ? (u8)(version >> 16)
		: !version && symbols[NEW_IN_3_10] ? 10
						   : 0;
	if (minor < PYTHON_MINOR_FIRST || minor > PYTHON_MINOR_LAST || !symbols[RUNTIME])
		return refuse(mmap, "a version of Python that tpprof does not know");
	if (symbols[DEBUG_OBJECTS] && minor < PYTHON_MINOR_FIRST_PUBLISHED)
		return refuse(mmap, "built with Py_TRACE_REFS");
	process->layout = python_versions[minor - PYTHON_MINOR_FIRST];
	if (minor >= PYTHON_MINOR_FIRST_PUBLISHED) {
		if (!mapped_elf_read(&file, published, sizeof(published), symbols[RUNTIME]) ||
		    memcmp(&published[PUBLISHED_COOKIE], "xdebugpy", sizeof(u64)) ||
		    (u8)version < 0xf0)
			return refuse(mmap, "not a final release of Python");
		if (published[PUBLISHED_FREE_THREADED])
			return refuse(mmap, "a free-threaded build");
		take_published(&process->layout, published);
	}
	complete(&process->layout, symbols[SEMAPHORE]);
	process->runtime = symbols[RUNTIME];
	process->code_type = symbols[CODE_TYPE];
	process->text_start = mmap->start;
	process->text_end = mmap->start + mmap->length;
	return NULL;
}
