/* C++ and Rust names, through libiberty's demanglers that do not allocate. */
#include "demangle.h"

#define HAVE_DECL_BASENAME 1 /* or libiberty declares one that clashes with glibc's */
#include <libiberty/demangle.h>
#include <setjmp.h>

#include "tpprof/base/words.h"

/* The C++ demangler needs stack in proportion to its input. */
#define MANGLED_LENGTH_MAX 8192

struct demangled {
	char text[NAME_LENGTH_MAX + 1];
	size_t length;
	jmp_buf full;
};

/* Back references let a short name expand exponentially, and only a jump stops a demangler. */
static void append(const char *text, size_t length, void *context)
{
	struct demangled *out = context;
	size_t taken = MIN(length, sizeof(out->text) - out->length);

	memcpy(out->text + out->length, text, taken);
	out->length += taken;
	if (out->length == sizeof(out->text))
		longjmp(out->full, 1);
}

static bool run_demanglers(const char *name, struct demangled *out)
{
	if (setjmp(out->full))
		return true;
	/* Rust goes first, because its older mangling is valid C++ with a hash at the end. */
	out->length = 0;
	if (rust_demangle_callback(name, DMGL_NO_OPTS, append, out))
		return true;
	out->length = 0;
	/* libiberty's own limit refuses names over 1,024 bytes, which templates do reach. */
	return cplus_demangle_v3_callback(name, DMGL_NO_RECURSE_LIMIT, append, out);
}

bool is_mangled(const char *name)
{
	return starts_with(name, "_Z") || starts_with(name, "_R");
}

const char *intern_name(struct intern_table *strings, const char *name, size_t length)
{
	char *cut;

	if (length <= NAME_LENGTH_MAX)
		return intern_data(strings, intern(strings, name, length));
	cut = mem_printf("%.*s...", NAME_LENGTH_MAX - 3, name);
	name = intern_string(strings, cut);
	free(cut);
	return name;
}

const char *demangle(struct intern_table *strings, const char *name)
{
	const char *suffix = strstr(name, ".llvm.");
	size_t length = strcspn(name, "@");
	struct demangled out;

	/* Link-time optimization appends a hash that changes with each build. */
	if (suffix)
		length = MIN(length, (size_t)(suffix - name));
	if (!length)
		length = strlen(name);
	if (is_mangled(name) && length <= MANGLED_LENGTH_MAX) {
		char *bare = mem_strndup(name, length);
		bool understood = run_demanglers(bare, &out);

		free(bare);
		if (understood && out.length)
			return intern_name(strings, out.text, out.length);
	}
	return intern_name(strings, name, length);
}
