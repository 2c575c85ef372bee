/* When the trigger of --last fires, and how its files are written. */
#include "flight.h"

#include <unistd.h>

#include "tpprof/base/units.h"

#define QUIET_TIME_MIN NSEC_PER_SEC

static char *name_interval(const struct sample *sample)
{
	if (sample->type->has_results)
		return mem_strdup(sample_call_name(sample));
	if (sample->type->has_waits && sample->syscall)
		return mem_printf("a wait in %s", sample->syscall->name);
	return mem_strdup(sample->type->has_waits ? "a wait" : "an interval");
}

static void describe_cause(struct metadata *metadata, const struct sample *sample)
{
	AUTO_FREE char *name = name_interval(sample);

	free(metadata->trigger_cause);
	metadata->trigger_cause = mem_printf("%s of %s (thread %d) took %s", name, sample->comm,
					     sample->tid, format_duration(sample->duration).text);
	metadata->trigger_tid = (u32)sample->tid;
	metadata->trigger_time = sample->time;
	metadata->trigger_duration = sample->duration;
}

static void take_firing(void *context, const struct sample *sample)
{
	struct flight *flight = context;
	struct metadata *metadata = flight->metadata;
	u64 end = sample->time + sample->duration;
	bool is_new = sample->tid != flight->last_seen_tid || sample->time >= flight->last_seen_end;

	flight->last_seen_tid = sample->tid;
	flight->last_seen_end = end;
	if (end >= flight->quiet_until) {
		flight->has_fired = true;
		flight->quiet_until = end + MAX(flight->options->last, QUIET_TIME_MIN);
		describe_cause(metadata, sample);
	} else if (is_new) {
		flight->passed_over++;
	} else if (flight->has_fired && (u32)sample->tid == metadata->trigger_tid &&
		   sample->time <= metadata->trigger_time) {
		describe_cause(metadata, sample); /* the call around the wait that fired */
	}
}

static struct error *open_draft(struct flight *flight, struct writer **writer)
{
	const struct writer_options options = { .path = flight->draft_path,
						.no_compress = flight->options->no_compress };

	return writer_new(&options, flight->metadata, writer);
}

struct error *flight_init(struct flight *flight, struct source *source, struct replay *replay)
{
	const struct recorder_options *options = flight->options;
	const char *name = path_basename(options->path);
	struct writer *writer = NULL;
	struct error *error;

	flight->window = window_new(options->last, options->last_size);
	flight->draft_path = mem_printf("%.*s.%s.%d", (int)(name - options->path), options->path,
					name, getpid());
	/* Better now than at the one bad second. */
	error = open_draft(flight, &writer);
	writer_free(writer);
	if (error || !options->trigger)
		return error;
	return trigger_new(options->trigger, source, replay, flight->notices, take_firing, flight,
			   &flight->trigger);
}

void flight_release(struct flight *flight)
{
	trigger_free(flight->trigger);
	window_free(flight->window);
	free(flight->draft_path);
}

static void name_trigger(struct flight *flight, bool was_asked)
{
	struct metadata *metadata = flight->metadata;

	free(metadata->trigger);
	metadata->trigger = mem_strdup(flight->has_fired ? flight->options->trigger
				       : was_asked       ? "SIGUSR2"
							 : NULL);
	if (flight->has_fired)
		return;
	free(metadata->trigger_cause);
	metadata->trigger_cause = NULL;
	metadata->trigger_tid = 0;
	metadata->trigger_time = metadata->trigger_duration = 0;
}

static struct error *write_file(struct flight *flight, const struct outbuf *ending, u64 *size)
{
	struct writer *writer = NULL;
	struct error *error = open_draft(flight, &writer);

	error = error ?: writer_start(writer) ?: window_write(flight->window, writer);
	if (!error && ending->size)
		error = writer_append(writer, ending->data, ending->size);
	error = error ?: writer_finish(writer);
	*size = writer ? writer_bytes(writer) : 0;
	writer_free(writer);
	error = error ?: rotation_retire(flight->rotation, flight->draft_path, flight->notices);
	if (error)
		unlink(flight->draft_path);
	return error;
}

void flight_write(struct flight *flight, u64 time, const struct outbuf *ending, bool was_asked,
		  const struct recorder_progress *progress)
{
	const struct window_start start = window_start(flight->window, time);
	struct recorder_progress *written = &flight->written;
	struct error *error;
	u64 size;

	name_trigger(flight, was_asked);
	flight->has_fired = false;
	error = write_file(flight, ending, &size);
	if (error) {
		flight->failures++;
		notices_add_error(flight->notices, error);
		return;
	}
	if (start.is_short && !flight->times_short++)
		notices_add(flight->notices,
			    "only the last %s fitted in %s of memory; use a larger --last-size, or "
			    "record fewer events",
			    format_duration(time - start.time).text,
			    format_size(flight->options->last_size).text);
	written->files++;
	written->last_file = vec_last(&flight->rotation->kept);
	written->last_cause = flight->metadata->trigger_cause;
	written->bytes += size;
	written->samples += progress->samples - start.progress.samples;
	written->stacks += progress->stacks - start.progress.stacks;
	written->cut_stacks += progress->cut_stacks - start.progress.cut_stacks;
	written->too_large += progress->too_large - start.progress.too_large;
}

struct error *flight_finish(struct flight *flight)
{
	if (flight->passed_over)
		notices_add(flight->notices,
			    "the trigger held %s more time%s within %s of firing, and made no file "
			    "then",
			    format_count(flight->passed_over).text,
			    flight->passed_over == 1 ? "" : "s",
			    format_duration(MAX(flight->options->last, QUIET_TIME_MIN)).text);
	if (!flight->failures)
		return NULL;
	return error_new("%llu of the files could not be written", flight->failures);
}
