/* Flame graphs as documents of their own: of one profile, or of the change between two. */
#include "flame.h"
#include "job.h"
#include "tpprof/render/wording.h"

#define WARNING_COLUMNS 150

/* SVG text does not wrap, so this fills lines. */
static void add_warnings(struct words *lines, const char *lead, const struct quality *quality)
{
	AUTO(words_release) struct words findings = { 0 };
	AUTO(out_release) struct outbuf line = { 0 };

	describe_quality(quality, &findings);
	vec_for_each(finding, &findings) {
		if (line.size + strlen(*finding) > WARNING_COLUMNS)
			vec_push(lines, out_detach(&line));
		out_str(&line, line.size ? "; " : lead);
		out_str(&line, *finding);
	}
	if (line.size)
		vec_push(lines, out_detach(&line));
}

static void write_document(const struct export_job *job, struct flame *flame,
			   struct outbuf *subtitle, struct outbuf *out)
{
	if (job->selection)
		out_printf(subtitle, "; only %s", job->selection);
	flame->subtitle = out_cstr(subtitle);
	flame->event = job_event(job, job->event);
	flame->boxes_max = job->frames_max;
	flame->notices = job->notices;
	out_str(out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");
	flame_write(flame, out);
}

static void begin_subtitle(const struct export_job *job, enum weight_kind kind, struct outbuf *out)
{
	out_printf(out, "%s by %s: ", job_event(job, job->event)->name,
		   weight_name(&job->weight, kind));
}

void export_svg(const struct export_job *job, struct outbuf *out)
{
	AUTO_POINTER(slice_free) struct slice *slice = job_slice(job, job->event);
	AUTO(named_stacks_release) struct named_stacks stacks = { 0 };
	AUTO(out_release) struct outbuf subtitle = { 0 };
	AUTO(words_release) struct words warnings = { 0 };
	AUTO_FREE char *title = job_title(job);
	struct flame flame = {
		.stacks = &stacks,
		.weight_kind = slice->weight_kind,
		.title = title,
		.warnings = &warnings,
	};

	named_stacks_add(&stacks, slice, SIDE_NEW, &job->shape, NULL);
	begin_subtitle(job, slice->weight_kind, &subtitle);
	job_describe_total(job, slice, &subtitle);
	add_warnings(&warnings, "Quality: ", &job->quality);
	write_document(job, &flame, &subtitle, out);
}

void export_diff_svg(const struct export_job jobs[SIDES], struct outbuf *out)
{
	static const char *const leads[SIDES] = { "Quality of the old: ", "Quality of the new: " };
	AUTO(named_stacks_release) struct named_stacks stacks = { 0 };
	AUTO(out_release) struct outbuf subtitle = { 0 };
	AUTO(words_release) struct words warnings = { 0 };
	struct amount total = { 0 };
	AUTO_FREE char *title = mem_printf(
		"From %s to %s", session_path(profile_session(jobs[SIDE_OLD].profile), 0),
		session_path(profile_session(jobs[SIDE_NEW].profile), 0));
	struct flame flame = {
		.stacks = &stacks,
		.differential = true,
		.title = jobs->title ?: title,
		.warnings = &warnings,
	};

	for (enum side side = 0; side < SIDES; side++) {
		AUTO_POINTER(slice_free) struct slice *slice =
			job_slice(&jobs[side], jobs[side].event);

		named_stacks_add(&stacks, slice, side, &jobs[side].shape, NULL);
		amount_add(&total, side, slice->weight, slice->count);
		add_warnings(&warnings, leads[side], &jobs[side].quality);
		flame.weight_kind = slice->weight_kind;
	}
	begin_subtitle(&jobs[SIDE_NEW], flame.weight_kind, &subtitle);
	describe_change(&subtitle, flame.weight_kind, &total);
	write_document(&jobs[SIDE_NEW], &flame, &subtitle, out);
}
