/* The slices, totals and title of an export. */
#include "job.h"

#include "tpprof/render/wording.h"

struct slice *job_slice(const struct export_job *job, u32 event)
{
	enum weight_kind kind = weight_to_show(profile_session(job->profile), &job->weight, event);

	return slice_new(job->profile, event, kind, NULL, 0);
}

bool job_has_weight(const struct export_job *job, u32 event)
{
	return job->weight.is_default || weight_for_event(profile_session(job->profile),
							  &job->weight, event) == job->weight.kind;
}

const struct event *job_event(const struct export_job *job, u32 event)
{
	return &session_events(profile_session(job->profile)).items[event];
}

void job_describe_total(const struct export_job *job, const struct slice *slice, struct outbuf *out)
{
	out_printf(out, "%s %s", format_count(slice->count).text,
		   event_noun(job_event(job, slice->event), slice->count));
	if (slice->weight_kind == WEIGHT_TIME)
		out_printf(out, ", %s", format_duration(slice->weight).text);
	else if (slice->weight != slice->count)
		out_printf(out, ", %s %s", weight_name(&job->weight, slice->weight_kind),
			   format_count(slice->weight).text);
}

char *job_title(const struct export_job *job)
{
	const struct session *session = profile_session(job->profile);
	const char *path = session_path(session, 0);
	const char *name = strcmp(path, "-") ? path_basename(path) : "standard input";
	size_t others = session_input_count(session) - 1;

	if (job->title)
		return mem_strdup(job->title);
	return others ? mem_printf("%s and %zu more", name, others) : mem_strdup(name);
}
