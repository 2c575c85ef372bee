/* What each kind of trouble means, and what to do about it. */
#include "tpprof/query/quality.h"

#include <stdio.h>

#include "tpprof/base/json.h"
#include "tpprof/base/units.h"
#include "tpprof/capture/workload.h"

struct explanation {
	const char *key; /* in JSON */
	const char *what, *reason, *remedy;
	bool serious;
};

#define CUT(name, key, ...) [STACK_CUT_##name] = { key, "stack(s) truncated", __VA_ARGS__, false }

static const struct explanation cuts[STACK_CUT_COUNT] = {
	CUT(COPY_FULL, "copy_full", "deeper than the bytes of stack that were copied",
	    "record with --call-graph auto,65528, or build with -fno-omit-frame-pointer"),
	CUT(UNTOUCHED, "untouched_page", "the copy stopped at a stack page that was never touched",
	    "build with -fno-omit-frame-pointer; a larger copy does not help"),
	CUT(DEPTH, "depth", "more frames than the limit",
	    "use a larger --max-stack; chains that the kernel walks also "
	    "need a larger kernel.perf_event_max_stack"),
	CUT(NO_RULES, "no_rules", "some code has neither unwind tables nor a frame pointer",
	    "build it with -fasynchronous-unwind-tables or -fno-omit-frame-pointer"),
	CUT(NO_BINARY, "no_binary", "a binary on the stack could not be read",
	    "for a file from perf, point --symfs at the recorded binaries"),
	CUT(BAD_FRAME, "bad_frame",
	    "unwinding led to an impossible frame, as after a switch of stacks",
	    "try --call-graph fp if the code keeps frame pointers"),
	CUT(BYTES_DROPPED, "bytes_dropped",
	    "the recorder fell behind, and gave up stack bytes to keep the samples",
	    "record fewer events, or use --call-graph fp"),
	CUT(NO_USER_PART, "no_user_part", "the deferred user part of the chain never came",
	    "record with --call-graph fp, without defer"),
	CUT(OTHER_STACK, "other_stack", "a signal handler ran on a stack of its own",
	    "build with -fno-omit-frame-pointer"),
};

/* clang-format off */
#define COUNTER(member, ...) { offsetof(struct quality, member), { #member, __VA_ARGS__ } }
/* clang-format on */

/* Those without a text are in JSON only. */
static const struct {
	size_t offset;
	struct explanation explanation;
} counters[] = {
	COUNTER(lost, "event(s) lost", "events came faster than they could be taken or read",
		"record with a larger -m, a lower rate, fewer events, a --filter or a cheaper "
		"--call-graph",
		true),
	COUNTER(lost_sideband, "mmap, comm or fork record(s) lost",
		"some names and stacks may be missing or wrong", "record with a larger -m", true),
	COUNTER(throttled, "time(s) throttled", "the kernel paused an event that fired too often",
		"lower -F, or raise kernel.perf_event_max_sample_rate", true),
	COUNTER(damaged_blocks, "damaged block(s) skipped", "any events there are missing",
		"use another copy of the file, if there is one", true),
	COUNTER(malformed_records, "malformed record(s) skipped",
		"too short, or of an event that the file does not describe", NULL, true),
	COUNTER(unseen_compat_tasks, "32-bit process(es) not seen",
		"32-bit calls do not fire the syscalls:NAME tracepoints",
		"record -e 'syscalls:*', which sees them", true),
	COUNTER(privileged_processes, "process(es) not followed", PRIVILEGED_REASON,
		PRIVILEGED_REMEDY, true),
	COUNTER(outlived_commands, "command(s) left children running", OUTLIVED_REASON,
		OUTLIVED_REMEDY, true),
	COUNTER(late_records, "sample(s) out of order", "read after newer ones had been used", NULL,
		false),
	COUNTER(unknown_records, "record(s) of unknown type skipped",
		"written by another tool or a newer kernel", NULL, false),
	COUNTER(unknown_features, "unknown header section(s) skipped",
		"written by another tool or a newer perf", NULL, false),
	COUNTER(unknown_attr_tails, "event description(s) with unknown parts",
		"from a newer kernel", NULL, false),
	COUNTER(unpaired, NULL, NULL, NULL, false),
	COUNTER(unpaired_expected, NULL, NULL, NULL, false),
	COUNTER(unfinished, "unfinished",
		"still under way when the recording ended, and counted with the time so far", NULL,
		false),
	COUNTER(begun_earlier, "begun before the recording", "counted with the time that was seen",
		NULL, false),
	COUNTER(without_enter, "call(s) without an enter",
		"refused before they began, as by seccomp, so they have no arguments, stack or "
		"time",
		NULL, false),
	COUNTER(restarted, "start(s) followed by another start, and so without a duration",
		"they are nested, or some starts have no end",
		"give --pair a KEY that tells them apart", false),
	COUNTER(filtered, "event(s) without their start or end", "the --filter dropped it", NULL,
		false),
	COUNTER(stacks, NULL, NULL, NULL, false),
	COUNTER(truncated_stacks, NULL, NULL, NULL, false),
	COUNTER(frame_pointer_stacks, "stack(s) from frame pointers alone",
		"where code keeps none, callers are missing without a mark",
		"tpprof record unwinds whole stacks by default", false),
	COUNTER(frames, NULL, NULL, NULL, false),
	COUNTER(unresolved_frames, "frame(s) without a name",
		"the binary is stripped or missing, or the code is generated",
		"install debug symbols, or use --debuginfod or --symfs", false),
};

static const struct explanation cut_short = {
	.what = "the recording has no proper end",
	.reason = "it was killed, cut, or is still being written, so its last moments are missing",
	.remedy = "'tpprof export --format perf' makes a finished file of it",
	.serious = true,
};

static const struct explanation untimed = {
	.what = "unpaired, and so without a duration",
	.reason = "their start or end was lost, or lies outside the recording",
};

static const struct explanation untimed_without_loss = {
	.what = "unpaired, and so without a duration",
	.reason = "nothing was lost: their start or end lies outside the recording, or went to a "
		  "nested pair",
};

struct finding_title finding_title(const struct finding *finding)
{
	const char *what = finding->what, *ending = strchrnul(what, '(');
	const char *close = strchrnul(ending, ')');
	int ending_length = *close && finding->count != 1 ? (int)(close - ending - 1) : 0;
	struct finding_title title;

	snprintf(title.text, sizeof(title.text), "%s%s%.*s%.*s%s",
		 finding->count ? format_count(finding->count).text : "", finding->count ? " " : "",
		 (int)(ending - what), what, ending_length, ending + !!*ending, close + !!*close);
	return title;
}

static u64 counter_value(const struct quality *quality, size_t index)
{
	return load_u64((const char *)quality + counters[index].offset);
}

static struct finding finding_of(u64 count, const struct explanation *explanation)
{
	return (struct finding){ count, explanation->what, explanation->reason, explanation->remedy,
				 explanation->serious };
}

size_t quality_findings(const struct quality *quality, struct finding findings[FINDINGS_MAX])
{
	u64 orphans = quality->unpaired - quality->unpaired_expected - quality->unfinished -
		      quality->begun_earlier - quality->without_enter - quality->restarted;
	size_t count = 0;

	_Static_assert(2 + ARRAY_SIZE(counters) + STACK_CUT_COUNT <= FINDINGS_MAX, "room for all");
	if (quality->cut)
		findings[count++] = finding_of(0, &cut_short);
	for (size_t i = 0; i < ARRAY_SIZE(counters); i++)
		if (counters[i].explanation.what && counter_value(quality, i))
			findings[count++] =
				finding_of(counter_value(quality, i), &counters[i].explanation);
	if (orphans)
		findings[count++] = finding_of(orphans, quality->lost || quality->damaged_blocks
								? &untimed
								: &untimed_without_loss);
	for (int cut = STACK_WHOLE + 1; cut < STACK_CUT_COUNT; cut++)
		if (quality->cuts[cut])
			findings[count++] = finding_of(quality->cuts[cut], &cuts[cut]);
	return count;
}

void quality_write_json(const struct quality *quality, struct outbuf *out)
{
	json_open(out, "quality", '{');
	json_bool(out, "complete", quality_is_complete(quality));
	for (size_t i = 0; i < ARRAY_SIZE(counters); i++)
		json_u64(out, counters[i].explanation.key, counter_value(quality, i));
	json_open(out, "truncated_by", '{');
	for (int cut = STACK_WHOLE + 1; cut < STACK_CUT_COUNT; cut++)
		if (quality->cuts[cut])
			json_u64(out, cuts[cut].key, quality->cuts[cut]);
	json_close(out, '}');
	json_close(out, '}');
}
