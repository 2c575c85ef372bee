/* The slices, totals and title of an export. */
#include "job.h"

#include "charts.h"
#include "tpprof/render/wording.h"

/* NULL if nothing narrows the query. */
static char *describe_selection(const struct selection *selection)
{
	const struct {
		const char *option, *value;
	} parts[] = {
		{ "comms", selection->comms },     { "dsos", selection->dsos },
		{ "symbols", selection->symbols }, { "pid", selection->pids },
		{ "tid", selection->tids },        { "cpu", selection->cpus },
		{ "time", selection->time },       { "where", selection->where },
	};
	struct outbuf text = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		if (parts[i].value)
			out_printf(&text, "%s--%s %s", text.size ? " " : "", parts[i].option,
				   parts[i].value);
	return text.size ? out_detach(&text) : NULL;
}

struct error *job_open(struct export_job *job, struct session *session,
		       const struct profile_request *request)
{
	struct error *error = profile_open(session, request, &job->profile);

	if (error)
		return error;
	job->weight = profile_options(job->profile)->weight;
	job->shape.keys = profile_options(job->profile)->keys;
	job->selection = describe_selection(&request->selection);
	job->narrowed_in_time = request->selection.time;
	if (job->is_for_html)
		job->charts = charts_new(job, &request->selection);
	return NULL;
}

struct error *job_read(struct export_job *job)
{
	struct query *query = profile_query(job->profile);
	struct error *error = query_run(query);

	query_quality(query, &job->quality);
	job->summary = query_summary(query);
	return error;
}

void job_release(struct export_job *job)
{
	profile_free(job->profile);
	charts_free(job->charts);
	free(job->selection);
}

struct slice *job_slice(const struct export_job *job, u32 event)
{
	enum weight_kind kind = weight_to_show(profile_session(job->profile), &job->weight, event);

	return slice_new(job->profile, event, kind, NULL);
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
		   event_noun(slice_event(slice), slice->count));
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
