/* The slices, totals and title of an export. */
#include "job.h"

#include "tpprof/export/wording.h"

struct slice *job_slice(const struct export_job *job, u32 topic)
{
	enum weight_kind kind = weight_to_show(profile_dataset(job->profile), &job->weight, topic);

	return slice_new(job->profile, topic, kind, NULL, 0);
}

bool job_has_weight(const struct export_job *job, u32 topic)
{
	return job->weight.is_default || weight_for_topic(profile_dataset(job->profile),
							  &job->weight, topic) == job->weight.kind;
}

const struct topic *job_topic(const struct export_job *job, u32 topic)
{
	return &dataset_topics(profile_dataset(job->profile)).items[topic];
}

void job_describe_total(const struct export_job *job, const struct slice *slice, struct outbuf *out)
{
	out_printf(out, "%s %s", format_count(slice->count).text,
		   topic_noun(job_topic(job, slice->topic), slice->count));
	if (slice->weight_kind == WEIGHT_TIME)
		out_printf(out, ", %s", format_duration(slice->weight).text);
	else if (slice->weight != slice->count)
		out_printf(out, ", %s %s", weight_name(&job->weight, slice->weight_kind),
			   format_count(slice->weight).text);
}

char *job_title(const struct export_job *job)
{
	const struct dataset *dataset = profile_dataset(job->profile);
	const char *path = dataset_path(dataset, 0);
	const char *name = strcmp(path, "-") ? path_basename(path) : "standard input";
	size_t others = dataset_input_count(dataset) - 1;

	if (job->title)
		return mem_strdup(job->title);
	return others ? mem_printf("%s and %zu more", name, others) : mem_strdup(name);
}
