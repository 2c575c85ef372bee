/* The test behind trace -P. */
#include "ui/trace.h"

bool call_touches(const struct sample *call, const struct words *paths)
{
	const char *names = (const char *)call->names.data;
	struct call_entry entry = sample_call(call);
	struct field_text path;

	for (u32 at = 0; at < call->names.size; at += strlen(names + at) + 1)
		if (words_contain(paths, names + at))
			return true;
	for (int i = 0; call->syscall && i < SYSCALL_ARGS_MAX; i++) {
		if (call->syscall->arguments[i].kind != VALUE_PATH ||
		    !call_string(&entry, i, &path))
			continue;
		vec_for_each(wanted, paths)
			if (!path.cut && strlen(*wanted) == path.size &&
			    !memcmp(*wanted, path.text, path.size))
				return true;
	}
	return false;
}
