/* Tells the C library and the languages' own runtimes from the code that a user wrote. */
#include "lib/replay/runtime_code.h"

#include "tpprof/abi/probes.h"
#include "tpprof/base/words.h"
#include "tpprof/symbol/language.h"

static const char *const libraries[] = {
	"libc.so",   "libc-",        "libc.musl",    "ld-",         "ld.so",   "libpthread",
	"librt.",    "librt-",       "libdl.",       "libdl-",      "libm.so", "libm-",
	"libgcc_s",  "libstdc++",    "libc++",       "libstd-",     "[vdso",   "libjvm.so",
	"libjli.so", "libjemalloc.", "libmimalloc.", "libtcmalloc", NULL,
};

/* These are linked or inlined into the program itself: C++'s, Rust's and Go's. */
static const char *const namespaces[] = {
	"std::",    "<std::",   "core::",    "<core::", "alloc::",           "<alloc::", "runtime.",
	"runtime/", "syscall.", "internal/", "os.",     "golang.org/x/sys/", NULL,
};

static bool starts_with_any(const char *text, const char *const *prefixes)
{
	while (*prefixes && !starts_with(text, *prefixes))
		prefixes++;
	return *prefixes;
}

/* C reserves these names for its library, which is how a static program's copy of it shows. */
static bool is_reserved(const char *name)
{
	return starts_with(name, "__") || starts_with(name, "_IO_") || starts_with(name, "_dl_") ||
	       !strcmp(name, "_start") || heap_function_named(name);
}

bool is_python_interpreter(const char *dso)
{
	return starts_with(dso, "python3") || starts_with(dso, "libpython3") ||
	       !strcmp(dso, "python");
}

bool is_language_library(const char *dso, const char *name, const char *file)
{
	static const char *const packages[] = { "java.", "javax.", "jdk.", "sun.", NULL };

	if (*name == '[')
		return true;
	if (!strcmp(dso, JAVA_BINARY))
		return starts_with_any(name, packages);
	return file && (starts_with(file, "<frozen ") ||
			((strstr(file, "/lib/python3.") || strstr(file, "/lib64/python3.")) &&
			 !strstr(file, "-packages/")));
}

/* Node itself, and what V8 lists in a perf map besides the program's functions. */
static bool is_node(const char *dso, const char *name)
{
	static const char *const kinds[] = { "Builtin:", "BytecodeHandler:", "Stub:", "RegExp:",
					     NULL };

	if (starts_with(dso, "[JIT]"))
		return starts_with_any(name, kinds) || strstr(name, " node:");
	return !strcmp(dso, "node") || starts_with(dso, "libnode.");
}

bool is_runtime_code(const char *dso, const char *name, const char *file)
{
	if (starts_with_any(dso, libraries) || is_python_interpreter(dso) || is_node(dso, name))
		return true;
	/* Fortran's module procedures are called __MODULE_MOD_NAME. */
	if (!strstr(name, "_MOD_") && (is_reserved(name) || starts_with_any(name, namespaces)))
		return true;
	if (ends_with(name, "@plt"))
		return true;
	return file && (starts_with(file, "/usr/include/") || starts_with(file, "/rustc/"));
}
