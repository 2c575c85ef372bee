/* Opens recordings, and opens them again for each further scan. */
#include <sys/stat.h>
#include <unistd.h>

#include "lib/analysis/input.h"
#include "tpprof/datafile/reader.h"
#include "tpprof/kernel/machine.h"
#include "tpprof/symbol/binary.h"
#include "tpprof/tracepoint/print.h"

static bool known_and_equal(const char *a, const char *b)
{
	return a && b && !strcmp(a, b);
}

static struct timespec time_written(const char *path)
{
	struct stat status;

	if (!path || (strcmp(path, "-") ? stat(path, &status) : fstat(STDIN_FILENO, &status)) ||
	    !S_ISREG(status.st_mode))
		return (struct timespec){ 0 };
	return status.st_mtim;
}

static struct binaries *binaries_for(const struct source *source, const char *path,
				     const struct metadata *here,
				     const struct dataset_options *options, struct notices *notices)
{
	const struct metadata *there = source->metadata;

	return binaries_new(&(struct binaries_options){
		.symfs = options->symfs,
		.debuginfod = options->debuginfod,
		.live = source->live,
		.same_machine = known_and_equal(here->hostname, there->hostname) &&
				known_and_equal(here->kernel_release, there->kernel_release),
		.same_boot = known_and_equal(here->boot_id, there->boot_id),
		.written = time_written(path),
		.kernel_release = there->kernel_release,
		.notices = notices,
	});
}

static bool can_reopen(const char *path)
{
	struct stat status;

	return path && strcmp(path, "-") && !stat(path, &status) &&
	       (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode));
}

static void add_input(struct dataset *dataset, const char *path, struct source *source,
		      const struct dataset_options *options)
{
	struct metadata *here = metadata_new();
	struct input input = {
		.path = mem_strdup(path),
		.source = source,
		.kernel = kernel_map_new(),
		.can_reopen = can_reopen(path),
		.metadata = metadata_copy(source->metadata),
	};

	machine_identify(here);
	input.binaries = binaries_for(source, path, here, options, dataset->notices);
	input.formats = formats_new(input.metadata, dataset->notices);
	input.catalog = syscall_catalog_new(input.metadata->arch);
	input_find_routes(&input);
	metadata_free(here);
	/* There may be more files than descriptors. */
	if (input.can_reopen && dataset->inputs.count) {
		source_free(source);
		input.source = NULL;
	}
	vec_push(&dataset->inputs, input);
}

static struct dataset *dataset_new(const struct dataset_options *options, struct notices *notices)
{
	struct dataset *dataset = mem_new(struct dataset);

	dataset->notices = notices;
	dataset->max_stack = options->max_stack;
	dataset->stacks = stacks_new(&(struct stacks_options){ .inlines = !options->no_inline,
							       .lines = options->lines });
	return dataset;
}

static struct error *finish(struct dataset *dataset, const struct dataset_options *options,
			    struct error *error, struct dataset **result)
{
	error = error ?: dataset_choose_topics(dataset, options);
	if (error)
		dataset_free(dataset);
	*result = error ? NULL : dataset;
	return error;
}

static struct error *check_request(const struct words *paths, const struct dataset_options *options)
{
	struct stat status;
	size_t from_stdin = 0;

	vec_for_each(path, paths)
		from_stdin += !strcmp(*path, "-");
	if (from_stdin > 1)
		return error_remedy(error_usage("standard input is named twice"),
				    "it can be read once: save the other recording to a file");
	if (options->symfs && (stat(options->symfs, &status) || !S_ISDIR(status.st_mode)))
		return error_remedy(error_usage("--symfs: %s is not a directory", options->symfs),
				    "give the directory that stands for / of the recorded machine");
	return NULL;
}

struct error *dataset_open(const struct words *paths, const struct dataset_options *options,
			   struct notices *notices, struct dataset **result)
{
	struct dataset *dataset = dataset_new(options, notices);
	struct error *error = check_request(paths, options);

	for (size_t i = 0; !error && i < paths->count; i++) {
		struct source *source;

		error = file_source_open(paths->items[i], notices, &source);
		if (!error)
			add_input(dataset, paths->items[i], source, options);
	}
	return finish(dataset, options, error, result);
}

struct error *dataset_from_source(struct source *source, const struct dataset_options *options,
				  struct notices *notices, struct dataset **result)
{
	struct dataset *dataset = dataset_new(options, notices);

	dataset->borrows_source = true;
	add_input(dataset, NULL, source, options);
	return finish(dataset, options, NULL, result);
}

void dataset_free(struct dataset *dataset)
{
	if (!dataset)
		return;
	stacks_free(dataset->stacks);
	vec_for_each(input, &dataset->inputs) {
		input_return_source(dataset, input->source);
		kernel_map_free(input->kernel);
		binaries_free(input->binaries);
		formats_free(input->formats);
		syscall_catalog_free(input->catalog);
		metadata_free(input->metadata);
		words_release(&input->raw_names);
		vec_release(&input->wanted);
		vec_release(&input->walked_topics);
		free(input->routes);
		free(input->path);
	}
	vec_for_each(topic, &dataset->topics)
		free(topic->name);
	vec_release(&dataset->inputs);
	vec_release(&dataset->topics);
	intern_release(&dataset->names);
	words_release(&dataset->call_patterns);
	words_release(&dataset->pair_keys);
	free(dataset);
}

static bool same_recording(const struct metadata *a, const struct metadata *b)
{
	if (a->events.count != b->events.count || a->clock_sample != b->clock_sample)
		return false;
	for (size_t i = 0; i < a->events.count; i++)
		if (memcmp(&a->events.items[i]->attr, &b->events.items[i]->attr,
			   sizeof(struct perf_event_attr)))
			return false;
	return true;
}

struct error *input_take_source(struct dataset *dataset, struct input *input,
				struct source **source)
{
	struct error *error;

	*source = input->source;
	input->source = NULL;
	if (*source)
		return NULL;
	if (!input->can_reopen)
		return error_remedy(error_new("a stream can be read only once"),
				    "save it to a file, and give that to -i");
	error = file_source_open(input->path, dataset->notices, source);
	if (error || same_recording(input->metadata, (*source)->metadata))
		return error;
	source_free(*source);
	*source = NULL;
	return error_remedy(error_new("%s has been replaced by another recording", input->path),
			    "start again to read the new one");
}

void input_return_source(struct dataset *dataset, struct source *source)
{
	if (!dataset->borrows_source)
		source_free(source);
}

struct topic_list dataset_topics(const struct dataset *dataset)
{
	return (struct topic_list){ dataset->topics.items, (u32)dataset->topics.count };
}

struct stacks *dataset_stacks(const struct dataset *dataset)
{
	return dataset->stacks;
}

size_t dataset_input_count(const struct dataset *dataset)
{
	return dataset->inputs.count;
}

const struct metadata *dataset_metadata(const struct dataset *dataset, size_t input)
{
	return dataset->inputs.items[input].metadata;
}

const char *dataset_path(const struct dataset *dataset, size_t input)
{
	return dataset->inputs.items[input].path;
}

bool dataset_can_rescan(const struct dataset *dataset)
{
	vec_for_each(input, &dataset->inputs)
		if (!input->can_reopen)
			return false;
	return true;
}

struct notices *dataset_notices(const struct dataset *dataset)
{
	return dataset->notices;
}

/* Each input has formats of its own, so the format tells whose kernel it is. */
const char *dataset_kernel_function(const struct dataset *dataset, const struct format *format,
				    u64 address, u64 *offset)
{
	vec_for_each(input, &dataset->inputs)
		input_for_each_route(route, input)
			if (route->format == format)
				return kernel_map_name(input->kernel, address, offset);
	return NULL;
}

struct printing {
	const struct dataset *dataset;
	const struct format *format;
};

static const char *name_kernel_address(void *context, u64 address, u64 *offset)
{
	const struct printing *printing = context;

	return dataset_kernel_function(printing->dataset, printing->format, address, offset);
}

void dataset_print_payload(const struct dataset *dataset, struct payload payload,
			   struct outbuf *out)
{
	struct printing printing = { dataset, payload.format };

	format_print(payload.format, payload.raw, out,
		     &(struct kernel_namer){ name_kernel_address, &printing });
}
