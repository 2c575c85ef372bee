/* tpprof record: from the kernel's rings to a file. */
#include <sys/stat.h>
#include <unistd.h>

#include "cmd/capture_options.h"
#include "tpprof/base/units.h"
#include "ui/record_status.h"

#define SWITCH_TIME_MIN (10 * NSEC_PER_MSEC)

struct record_settings {
	struct capture_settings capture;
	struct recorder_options recorder;
	bool switch_on_signal;
	bool quiet;
};

static struct error *set_aux_sample(void *field, const char *value)
{
	struct capture_options *options = field;

	options->aux_sample = true;
	return parse_size(value, &options->aux_sample_size);
}

/* As in perf, "1m" is a minute and "1M" a mebibyte. */
static struct error *add_switch_reason(struct record_settings *settings, const char *text)
{
	struct recorder_options *options = &settings->recorder;
	const char *unit = text + strspn(text, "0123456789. ");
	bool is_size = *unit && (strchr("BbKkGg", *unit) || !strcmp(unit, "M") ||
				 !strcasecmp(unit, "mb") || !strcasecmp(unit, "mib"));
	struct error *error;

	if (!strcasecmp(text, "signal")) {
		settings->switch_on_signal = true;
		return NULL;
	}
	if (!*unit)
		return error_usage("'%s' could be a time or a size", text);
	if (is_size)
		return parse_size(text, &options->switch_size)
			       ?: options->switch_size ? NULL
						       : error_usage("a file cannot be empty");
	error = parse_duration(text, 0, &options->switch_time);
	if (!error && options->switch_time < SWITCH_TIME_MIN)
		return error_usage("%s is less than the least time, 10ms", text);
	return error;
}

static struct error *set_switch_output(void *field, const char *value)
{
	struct record_settings *settings = field;
	struct words reasons = { 0 };
	struct error *error;

	words_split(&reasons, value, ",");
	error = reasons.count ? NULL : error_usage("the value is empty");
	vec_for_each(reason, &reasons)
		error = error ?: add_switch_reason(settings, *reason);
	words_release(&reasons);
	settings->recorder.switching = true;
	return error_remedy(error,
			    "give a time such as 30s or 5m, a size such as 100M, or 'signal'");
}

static const char *const switch_words[] = { "signal", NULL };

static const struct option options[] = {
	{ 'o', "output", "FILE", "write to FILE, or with - to a pipe (default perf.data)",
	  OPTION_STRING(struct record_settings, recorder.path), .complete = COMPLETE_FILE },
	{ 0, "no-compress", NULL, "write plain records",
	  OPTION_FLAG(struct record_settings, recorder.no_compress) },
	{ 0, "keep-stack-bytes", NULL, "also store the stack copies, which may hold secrets",
	  OPTION_FLAG(struct record_settings, recorder.keep_stack_bytes) },
	{ 0, "aux-sample", "BYTES", "add the newest BYTES of an Intel PT trace to samples",
	  OPTION_CALLBACK(struct record_settings, capture.options, set_aux_sample),
	  .implied = "4096" },
	{ 0, "switch-output", "WHEN", "start a new file after a TIME or a SIZE, or on 'signal'",
	  OPTION_HANDLER(set_switch_output), .words = switch_words },
	{ 0, "switch-max-files", "N", "keep only the newest N of those files",
	  OPTION_NUMBER(struct record_settings, recorder.max_files), .min = 1 },
	{ 'q', "quiet", NULL, "print no progress and no totals, only warnings",
	  OPTION_FLAG(struct record_settings, quiet) },
	{ .help = "Events and stacks",
	  OPTION_GROUP(struct record_settings, capture, capture_option_group) },
	{ 0 },
};

static struct error *check_settings(const struct record_settings *settings)
{
	enum event_call_graph mode = settings->capture.options.call_graph;

	if (settings->recorder.max_files && !settings->recorder.switching)
		return error_remedy(error_usage("--switch-max-files needs --switch-output"),
				    "for example: --switch-output 1m --switch-max-files 10");
	if (settings->recorder.keep_stack_bytes &&
	    (mode == EVENT_CALL_GRAPH_FP || mode == EVENT_CALL_GRAPH_NONE))
		return error_remedy(error_usage("this --call-graph copies no stack bytes to keep"),
				    "use --keep-stack-bytes with --call-graph auto or dwarf");
	return NULL;
}

/* Also by another name, such as /dev/stdout. A device can be shared. */
static bool is_standard_output(const char *path)
{
	struct stat named, standard;

	return !strcmp(path, "-") || (!stat(path, &named) && !fstat(STDOUT_FILENO, &standard) &&
				      !S_ISCHR(named.st_mode) && named.st_dev == standard.st_dev &&
				      named.st_ino == standard.st_ino);
}

static volatile sig_atomic_t switch_signalled;

static void note_switch_signal(int number UNUSED)
{
	switch_signalled = true;
}

static struct error *record_to_end(const struct record_settings *settings,
				   struct invocation *invocation, struct source *source,
				   struct recorder *recorder)
{
	struct notices *notices = &invocation->notices;
	struct record_status status;
	struct error *error = NULL;
	bool done = false;
	u64 files = 0;

	record_status_start(&status, settings->quiet, invocation->operand_count);
	while (!error && !done) {
		struct recorder_progress written;

		if (switch_signalled) {
			switch_signalled = false;
			recorder_ask_switch(recorder);
		}
		error = recorder_run(recorder, &done);
		written = recorder_progress(recorder);
		if (notices->taken < notices->lines.count || written.files > files)
			record_status_erase(&status);
		print_notices(notices);
		if (written.files > files && settings->recorder.switching && !settings->quiet)
			tell_user("completed %s", written.last_file);
		files = written.files;
		record_status_update(&status, source, recorder);
	}
	record_status_erase(&status);
	return error;
}

static void print_account(const struct record_settings *settings, const struct source *source,
			  const struct recorder *recorder)
{
	struct recorder_progress written = recorder_progress(recorder);
	struct live_progress captured = live_progress(source);

	if (!settings->quiet)
		print_record_totals(&written, settings->recorder.path);
	print_record_losses(&captured, &written);
}

static struct error *record(const struct record_settings *settings, struct invocation *invocation,
			    struct source *source, struct recorder *recorder)
{
	struct error *error;
	int status;

	print_notices(&invocation->notices);
	error = live_start(source);
	if (error) {
		invocation->status = live_finish(source);
		return error;
	}
	error = recorder_start(recorder) ?: record_to_end(settings, invocation, source, recorder);
	status = live_finish(source);
	if (error)
		return error;
	invocation->status = status;
	print_account(settings, source, recorder);
	return NULL;
}

static struct error *run(void *parsed, struct invocation *invocation)
{
	static const int output_to_stderr[] = { -1, STDERR_FILENO, -1 };
	struct record_settings *settings = parsed;
	struct recorder *recorder = NULL;
	struct source *source = NULL;
	struct error *error;

	settings->recorder.command_line = invocation->command_line;
	if (is_standard_output(settings->recorder.path))
		settings->capture.options.stdio = output_to_stderr;
	error = check_settings(settings)
			?: check_live_output(settings->recorder.path, true, invocation->operands);
	error = error ?: capture_open(&settings->capture, invocation, &source);
	if (error)
		return error;
	capture_stop_on_signals(source);
	if (settings->switch_on_signal)
		sigaction(SIGUSR2,
			  &(struct sigaction){ .sa_handler = note_switch_signal,
					       .sa_flags = SA_RESTART },
			  NULL);
	error = recorder_new(&settings->recorder, source, &invocation->notices, &recorder)
			?: record(settings, invocation, source, recorder);
	recorder_free(recorder);
	capture_stop_on_signals(NULL);
	source_free(source);
	return error;
}

static void release(void *settings)
{
	capture_settings_release(&((struct record_settings *)settings)->capture);
}

const struct command record_command = {
	.name = "record",
	.summary = "record events with their stacks in a file",
	.usage = "[OPTIONS] [--] COMMAND...\n"
		 "[OPTIONS] -p PIDS | -t TIDS | -a | -C CPUS | -G CGROUP",
	.details = "Examples:\n"
		   "  tpprof record make                      where the CPU time goes\n"
		   "  tpprof record -e 'syscalls:*' python3   every syscall, with its caller\n"
		   "  tpprof record --wall -p 1234            running and waiting, until Ctrl-C\n",
	.operands = OPERANDS_PROGRAM,
	.options = options,
	.settings_size = sizeof(struct record_settings),
	.defaults = &(const struct record_settings){ .recorder.path = "perf.data" },
	.run = run,
	.release = release,
};
