/* kfunc:NAME: a kprobe and a kretprobe. The kernel itself refuses what is unsafe. */
#include "placing.h"
#include "tpprof/base/file.h"
#include "tpprof/base/units.h"
#include "tpprof/kernel/tracefs.h"

#define KALLSYMS_MAX (256 * MIB)

/* A line of kallsyms has an address and a type first. Those that ftrace lists have only a name. */
static const char *function_of_line(char *line, bool is_kallsyms)
{
	char *name = is_kallsyms ? strchr(line, ' ') : line;

	if (is_kallsyms && (!name || (!starts_with(name, " t ") && !starts_with(name, " T "))))
		return NULL;
	name += is_kallsyms ? strlen(" t ") : 0;
	name[strcspn(name, " \t")] = '\0';
	if (starts_with(name, "__pfx_") || starts_with(name, "__ftrace_invalid") ||
	    strstr(name, ".cold"))
		return NULL;
	return name;
}

struct error *list_kernel_functions(struct placing *placing, const struct request *request,
				    struct words *names)
{
	struct nearest nearest = { .wanted = request->pattern };
	AUTO_FREE char *text = NULL, *near = NULL;
	struct error *error = NULL;
	bool is_kallsyms;

	/* ftrace lists only what can be probed, but takes long over it. */
	if (is_glob(request->pattern))
		error_free(tracefs_read(placing->kernel, "available_filter_functions", &text));
	is_kallsyms = !text;
	if (is_kallsyms)
		error = read_file("/proc/kallsyms", KALLSYMS_MAX, &text, NULL);
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		const char *name = function_of_line(line, is_kallsyms);

		if (name && *name && name_matches(request->pattern, name, 0))
			words_add(names, name);
		else if (name && !names->count && *name == *request->pattern)
			nearest_offer(&nearest, name);
	}
	near = nearest_finish(&nearest);
	if (error || names->count)
		return error;
	error = error_usage("no function of the kernel %s '%s'",
			    is_glob(request->pattern) ? "matches" : "is called", request->pattern);
	if (near)
		return error_remedy(error, "did you mean %s?", near);
	return error_remedy(error, "it may be inlined, or in a module that is not loaded; "
				   "'tpprof list kfunc:' shows them all");
}

struct error *add_kernel_functions(struct placing *placing, const struct request *request)
{
	AUTO(words_release) struct words names = { 0 };
	struct error *error = list_kernel_functions(placing, request, &names)
				      ?: refuse_too_many(request, names.count);

	for (size_t i = 0; !error && i < names.count; i++) {
		struct definition *definition =
			definition_named(placing, request, names.items[i], PROBE_ENTRY);
		struct outbuf entry = { 0 }, exit = { 0 };

		if (definition->sites.count)
			continue;
		out_str(&entry, names.items[i]);
		out_str(&exit, names.items[i]);
		if (!placing->options->only_counts)
			add_kernel_fields(&entry, &exit, (u32)placing->definitions.count);
		definition->in_kernel = true;
		definition->return_site = out_detach(&exit);
		vec_push(&definition->sites, out_detach(&entry));
	}
	return error;
}
