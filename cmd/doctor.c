/* tpprof doctor: what this user can do on this machine. */
#include "cmd/command.h"
#include "tpprof/base/json.h"
#include "tpprof/capture/live.h"
#include "tpprof/kernel/checkup.h"

#define VERDICT_WIDTH 9
#define TOPIC_WIDTH 19

struct doctor_settings {
	bool json;
};

static const struct option options[] = {
	{ 'j', "json", NULL, "print a JSON array", OPTION_FLAG(struct doctor_settings, json) },
	{ 0 },
};

static const struct {
	const char *name, *colour;
} verdicts[] = {
	[VERDICT_OK] = { "ok", "\033[32m" },
	[VERDICT_NOTE] = { "note", "\033[33m" },
	[VERDICT_PROBLEM] = { "problem", "\033[1;31m" },
};

static void print_json(struct outbuf *out, const struct checkup *checkup)
{
	json_open(out, NULL, '[');
	vec_for_each(finding, checkup) {
		json_wrap(out, 1);
		json_open(out, NULL, '{');
		json_string(out, "topic", finding->topic);
		json_string(out, "verdict", verdicts[finding->verdict].name);
		json_string(out, "text", finding->text);
		json_string(out, "fix", finding->fix);
		json_close(out, '}');
	}
	json_finish(out, ']');
}

static void print_finding(struct output *output, const struct checkup_finding *finding)
{
	struct outbuf *out = &output->out;
	struct words lines = { 0 };

	out_printf(out, "%s%-*s%s%-*s", output->colour ? verdicts[finding->verdict].colour : "",
		   VERDICT_WIDTH, verdicts[finding->verdict].name, output->colour ? "\033[0m" : "",
		   TOPIC_WIDTH, finding->topic);
	out_text(out, finding->text);
	out_char(out, '\n');
	words_split(&lines, finding->fix ?: "", "\n");
	vec_for_each(line, &lines) {
		out_printf(out, "%*s", VERDICT_WIDTH + 7, line == lines.items ? "fix: " : "");
		out_text(out, *line);
		out_char(out, '\n');
	}
	words_release(&lines);
}

static void print_text(struct output *output, const struct checkup *checkup)
{
	size_t problems = 0;

	vec_for_each(finding, checkup) {
		print_finding(output, finding);
		problems += finding->verdict == VERDICT_PROBLEM;
	}
	if (problems)
		out_printf(&output->out,
			   "\n%zu problem%s. Fix only what you need; setcap replaces what it set "
			   "before, so name\nall the capabilities in one command.\n",
			   problems, problems == 1 ? "" : "s");
	else
		out_str(&output->out, "\nNo problems.\n");
}

/* Only a missing privilege is a problem: the rest is a fact of this build or this kernel. */
static void check_args(const struct kernel *kernel, struct checkup *checkup)
{
	struct error *error = arguments_check(kernel);
	struct checkup_finding finding = { "--args", .verdict = VERDICT_OK };

	if (!error) {
		finding.text = mem_strdup(
			"its BPF program loads; that takes root, or CAP_BPF and CAP_PERFMON");
	} else if (error->errnum == EPERM) {
		finding.verdict = VERDICT_PROBLEM;
		finding.text = mem_strdup(error->cause);
		finding.fix = mem_strdup(error->remedy);
	} else {
		finding.verdict = VERDICT_NOTE;
		finding.text = mem_printf("%s; %s", error->cause, error->remedy ?: "");
	}
	vec_push(checkup, finding);
	error_free(error);
}

static struct error *run_doctor(void *context, UNUSED struct invocation *invocation)
{
	const struct doctor_settings *settings = context;
	struct kernel *kernel = kernel_new(NULL);
	struct checkup checkup = { 0 };
	struct output output;

	checkup_run(kernel, &checkup);
	check_args(kernel, &checkup);
	kernel_free(kernel);
	output_open_stream(&output, OUTPUT_STDOUT);
	if (settings->json)
		print_json(&output.out, &checkup);
	else
		print_text(&output, &checkup);
	checkup_release(&checkup);
	return output_close(&output, NULL);
}

const struct command doctor_command = {
	.name = "doctor",
	.summary = "show what you can measure here, and how to allow more",
	.usage = "[--json]",
	.details = "It changes nothing. Run it as the user who will be profiling.\n",
	.options = options,
	.settings_size = sizeof(struct doctor_settings),
	.run = run_doctor,
};
