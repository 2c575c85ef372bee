/* Prints the quality account. */
#include "ui/quality.h"

#include "tpprof/base/units.h"

static void write_finding(struct outbuf *out, const struct finding *finding)
{
	out_printf(out, "%s: %s", finding_title(finding).text, finding->reason);
}

void print_quality(struct outbuf *out, const struct quality *quality, const char *lead)
{
	struct finding findings[FINDINGS_MAX];
	size_t count = quality_findings(quality, findings);

	out_printf(out, "%sQuality: %s, %s lost, %s unpaired", lead,
		   quality_is_complete(quality) ? "complete" : "INCOMPLETE",
		   format_count(quality->lost).text, format_count(quality->unpaired).text);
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
	untold.damaged_blocks = 0;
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
