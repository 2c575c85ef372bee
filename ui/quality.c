/* Prints the quality account. */
#include "ui/quality.h"

#include "tpprof/base/units.h"

static void write_finding(struct outbuf *out, const struct finding *finding)
{
	out_printf(out, "%s: %s", finding_title(finding).text, finding->reason);
}

static const char *verdict_on(const struct quality *quality)
{
	if (!quality_is_complete(quality))
		return "INCOMPLETE";
	return quality->lost || quality->throttled || quality->outside_samples ? "WITH GAPS"
									       : "complete";
}

void print_quality(struct outbuf *out, const struct quality *quality, const char *lead)
{
	struct finding findings[FINDINGS_MAX];
	size_t count = quality_findings(quality, findings);
	u64 unsampled = quality_unsampled_time(quality);

	out_printf(out, "%sQuality: %s, %s lost", lead, verdict_on(quality),
		   format_count(quality->lost + quality->lost_sideband).text);
	if (quality->lost_sideband)
		out_printf(out, " (%s of them mapping records)",
			   format_count(quality->lost_sideband).text);
	if (unsampled)
		out_printf(out, ", %s of CPU time not sampled", format_duration(unsampled).text);
	out_printf(out, ", %s unpaired", format_count(quality->unpaired).text);
	if (quality->unpaired_expected)
		out_printf(out, " (%s expected, from exec, exit and clone)",
			   format_count(quality->unpaired_expected).text);
	if (quality->stacks)
		out_printf(out, ", %s of %s stack%s truncated, %.1f%% of frames unresolved",
			   format_count(quality->truncated_stacks).text,
			   format_count(quality->stacks).text, quality->stacks == 1 ? "" : "s",
			   percent_of(quality->unresolved_frames, quality->frames));
	out_char(out, '\n');
	for (size_t i = 0; i < count; i++) {
		out_printf(out, "%s  %s", lead, findings[i].serious ? "WARNING: " : "");
		write_finding(out, &findings[i]);
		if (findings[i].remedy)
			out_printf(out, ";\n%s    %s", lead, findings[i].remedy);
		out_char(out, '\n');
	}
}

void warn_of_quality(struct notices *notices, const struct quality *quality)
{
	struct finding findings[FINDINGS_MAX];
	struct quality untold = *quality;
	size_t count;

	/* The reader has told of these itself, with the file's name. */
	untold.cut = false;
	untold.damaged_blocks = quality->unseen.amounts[UNSEEN_DAMAGE];
	count = quality_findings(&untold, findings);
	for (size_t i = 0; i < count; i++) {
		AUTO(out_release) struct outbuf text = { 0 };

		write_finding(&text, &findings[i]);
		if (findings[i].remedy)
			out_printf(&text, "; %s", findings[i].remedy);
		if (findings[i].serious)
			notices_add(notices, "%s", out_cstr(&text));
	}
}
