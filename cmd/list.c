/* tpprof list: the events of this machine. */
#include <strings.h>

#include "cmd/command.h"
#include "tpprof/event/catalog.h"
#include "tpprof/probe/probes.h"
#include "ui/event_entry.h"

struct list_settings {
	bool verbose;
	enum entry_format format;
};

static const struct option options[] = {
	{ 'v', "verbose", NULL, "add descriptions, fields and PMU terms",
	  OPTION_FLAG(struct list_settings, verbose) },
	{ 'j', "json", NULL, "print a JSON array",
	  OPTION_CONSTANT(struct list_settings, format, ENTRIES_JSON) },
	{ 0, "raw-dump", NULL, "print the names alone",
	  OPTION_CONSTANT(struct list_settings, format, ENTRIES_NAMES) },
	{ 0 },
};

/* perf's words for the kinds, besides those that the listing shows. */
static const char *const kind_aliases[EVENT_KIND_COUNT] = {
	[EVENT_HARDWARE] = "hw",
	[EVENT_SOFTWARE] = "sw",
	[EVENT_CACHE] = "hwcache",
	[EVENT_PMU] = "pmus",
	[EVENT_VENDOR] = "pfm",
	[EVENT_SYSCALL] = "pairs",
	[EVENT_TRACEPOINT] = "tracepoints",
};

struct listing {
	struct entry_printer printer;
	struct words patterns;
	struct nearest nearest;
	size_t hidden;
};

/* The kind that @word names, or -1. */
static int kind_named(const char *word)
{
	for (int kind = 0; kind < EVENT_PROBE; kind++)
		if (!strcasecmp(word, event_kind_name(kind)) ||
		    !strcasecmp(word, kind_aliases[kind]))
			return kind;
	return -1;
}

static bool word_matches(const char *pattern, const char *name)
{
	const char *colon = name ? strchr(name, ':') : NULL;

	if (!name)
		return false;
	if (!is_pattern(pattern))
		return strcasestr(name, pattern) != NULL;
	return pattern_matches(pattern, name) || (colon && pattern_matches(pattern, colon + 1));
}

static bool is_wanted(const struct listing *listing, const struct catalog_entry *entry)
{
	vec_for_each(pattern, &listing->patterns) {
		int kind = kind_named(*pattern);

		if (kind >= 0 ? kind == (int)entry->kind
			      : word_matches(*pattern, entry->name) ||
					word_matches(*pattern, entry->alias))
			return true;
	}
	return !listing->patterns.count;
}

static void visit(void *context, const struct catalog_entry *entry)
{
	struct listing *listing = context;
	bool supported;

	if (!is_wanted(listing, entry)) {
		if (!listing->printer.count)
			nearest_offer(&listing->nearest, entry->name);
		return;
	}
	supported = catalog_is_supported(listing->printer.kernel, entry);
	if (supported || (listing->patterns.count && listing->printer.format != ENTRIES_NAMES))
		print_entry(&listing->printer, entry, supported);
	else
		listing->hidden++;
}

/* A machine without counters is spared these many names, unless nothing else was found. */
static struct error *list_vendor_events(struct listing *listing)
{
	const struct catalog_entry any = { .kind = EVENT_VENDOR };
	bool by_kind = false, by_name = !listing->patterns.count;
	bool nothing_else = !listing->printer.count && !listing->hidden;
	struct error *error;

	vec_for_each(pattern, &listing->patterns) {
		by_kind |= kind_named(*pattern) == EVENT_VENDOR;
		by_name |= kind_named(*pattern) < 0;
	}
	if (!by_kind &&
	    !(by_name && (nothing_else || catalog_is_supported(listing->printer.kernel, &any))))
		return NULL;
	error = catalog_visit_vendor(visit, listing);
	/* Whoever found what they were looking for need not hear of libpfm4. */
	if (by_kind || nothing_else || !listing->patterns.count)
		return error;
	error_free(error);
	return NULL;
}

static struct error *list_events(struct listing *listing, struct notices *notices)
{
	struct kernel *kernel = listing->printer.kernel;
	bool wants_tracepoints = !listing->patterns.count;
	struct error *error, *no_vendor;
	char *nearest;

	vec_for_each(pattern, &listing->patterns)
		wants_tracepoints |=
			kind_named(*pattern) < 0 || kind_named(*pattern) >= EVENT_SYSCALL;
	catalog_visit_builtin(visit, listing);
	catalog_visit_pmus(kernel, visit, listing);
	error = wants_tracepoints ? catalog_visit_tracepoints(kernel, visit, listing) : NULL;
	no_vendor = list_vendor_events(listing);
	finish_entries(&listing->printer);
	notices_add_error(notices, error_context(no_vendor, "vendor events are not listed"));

	nearest = nearest_finish(&listing->nearest);
	if (listing->printer.count || listing->hidden) {
		notices_add_error(notices, error_context(error, "tracepoints are not listed"));
		error = NULL;
	} else if (!error) {
		error = error_new("no event matches '%s'", listing->nearest.wanted);
		if (nearest)
			error_remedy(error, "did you mean %s?", nearest);
	}
	if (listing->hidden && listing->printer.format == ENTRIES_TEXT)
		notices_add(notices,
			    "this machine cannot count %zu hardware and cache events; "
			    "'tpprof list hardware cache' shows them",
			    listing->hidden);
	free(nearest);
	return error;
}

static struct error *list_probes(struct listing *listing)
{
	AUTO(words_release) struct words names = { 0 };
	struct error *error = NULL;

	vec_for_each(pattern, &listing->patterns)
		error = error
				?: names_probe(*pattern)
				   ? probes_list(listing->printer.kernel, *pattern, &names)
				   : error_usage("'%s' cannot be listed together with probes",
						 *pattern);
	vec_for_each(name, &names)
		print_entry(&listing->printer,
			    &(struct catalog_entry){ .kind = EVENT_PROBE, .name = *name }, true);
	finish_entries(&listing->printer);
	return error;
}

static struct error *run_list(void *context, struct invocation *invocation)
{
	const struct list_settings *settings = context;
	struct output output;
	struct listing listing = {
		.printer = { .kernel = kernel_new(NULL),
			     .out = &output.out,
			     .notices = &invocation->notices,
			     .format = settings->format,
			     .verbose = settings->verbose },
	};
	struct error *error;

	for (char **operand = invocation->operands; *operand; operand++)
		words_split(&listing.patterns, *operand, ",");
	listing.nearest.wanted = listing.patterns.count ? listing.patterns.items[0] : "";
	output_open_stream(&output,
			   settings->format == ENTRIES_TEXT ? OUTPUT_PAGED : OUTPUT_STDOUT);
	error = output_close(&output, names_probe(listing.nearest.wanted)
					      ? list_probes(&listing)
					      : list_events(&listing, &invocation->notices));
	words_release(&listing.patterns);
	kernel_free(listing.printer.kernel);
	return error;
}

const struct command list_command = {
	.name = "list",
	.summary = "show the events of this machine",
	.usage = "[OPTIONS] [PATTERN...]",
	.details = "A pattern is a part of a name, a glob, or a kind: hardware, software, cache,\n"
		   "pmu, syscall, tracepoint or vendor. tpprof-list(1) gives the syntax of -e and\n"
		   "--filter.\n"
		   "\n"
		   "Examples:\n"
		   "  tpprof list 'sched:*'\n"
		   "  tpprof list 'func:libc:str*'             functions; also usdt:BINARY:\n"
		   "  tpprof list -v syscalls:openat           the fields that filters can use\n",
	.operands = OPERANDS_EVENTS,
	.options = options,
	.settings_size = sizeof(struct list_settings),
	.run = run_list,
};
