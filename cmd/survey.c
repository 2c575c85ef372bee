/* From a session and the options to a finished profile. */
#include "cmd/survey.h"

#include <strings.h>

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

struct error *survey_prepare(struct survey *survey, struct session *session,
			     const struct select_settings *select, const char *weight,
			     const struct key_list *keys)
{
	struct export_job *job = &survey->job;
	struct error *error = weight_parse(session, weight, &job->weight);

	if (error)
		return error;
	job->shape.keys = *keys;
	job->profile = profile_new(
		session, &(struct profile_options){ .keys = *keys, .weight = job->weight });
	job->selection = survey->selection = describe_selection(&select->selection);
	job->narrowed_in_time = select->selection.time;
	return query_new(session, &select->selection, profile_sink(job->profile), &survey->query);
}

struct error *survey_run(struct survey *survey)
{
	struct error *error = query_run(survey->query);

	if (error)
		return error;
	query_quality(survey->query, &survey->job.quality);
	survey->job.summary = query_summary(survey->query);
	return NULL;
}

void survey_drop_profile(struct survey *survey)
{
	struct stacks *stacks = session_stacks(profile_session(survey->job.profile));

	profile_free(survey->job.profile);
	survey->job.profile = NULL;
	stacks_renew(stacks);
	stacks_drop_old(stacks);
}

void survey_release(struct survey *survey)
{
	query_free(survey->query);
	profile_free(survey->job.profile);
	free(survey->selection);
}

struct error *check_frame_limit(u64 limit)
{
	if (limit != 1)
		return NULL;
	return error_remedy(error_usage("--limit 1 leaves no room for a flame graph"),
			    "give 2 or more, or 0 for no limit");
}

bool has_extension(const char *path, const char *extension)
{
	return path && strlen(path) >= strlen(extension) &&
	       !strcasecmp(path + strlen(path) - strlen(extension), extension);
}
