/* tpprof why: records with --wall, or reads such a recording, and answers on one screen. */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cmd/recording.h"
#include "cmd/select.h"
#include "cmd/target.h"
#include "tpprof/kernel/sockets.h"
#include "ui/why.h"
#include "ui/why_call.h"

struct why_settings {
	struct recording_settings recording;
	struct select_settings select;
	bool json;
};

static const struct option options[] = {
	{ 'i', "input", "FILE", "explain a recording that was made with --wall",
	  OPTION_REPEATED(struct why_settings, select.inputs), .complete = COMPLETE_FILE },
	{ 'o', "output", "FILE", "keep the recording in FILE",
	  OPTION_STRING(struct why_settings, recording.recorder.path), .complete = COMPLETE_FILE },
	{ 0, "json", NULL, "answer in JSON", OPTION_FLAG(struct why_settings, json) },
	{ 0, "args", "BYTES", "name sockets by their peers, and files by whole paths, with BPF",
	  OPTION_CALLBACK(struct why_settings, recording.capture.options, capture_set_args),
	  .implied = "0" },
	{ .help = "Target",
	  OPTION_GROUP(struct why_settings, recording.capture.target, target_options) },
	{ .help = "Languages",
	  OPTION_GROUP(struct why_settings, recording.capture.options, runtime_options) },
	{ .help = "Buffers",
	  OPTION_GROUP(struct why_settings, recording.capture.options, buffer_options) },
	{ .help = "Names", OPTION_GROUP(struct why_settings, select, naming_options) },
	{ 0 },
};

static struct error *check_settings(const struct why_settings *settings,
				    const struct invocation *invocation)
{
	enum target_kind target = target_kind(&settings->recording.capture.target);
	const char *output = settings->recording.recorder.path;

	if (settings->select.inputs.count && (target || invocation->operand_count || output))
		return error_remedy(
			error_usage("-i reads a recording, so there is nothing to record"),
			"give either -i FILE, or a command or -p with or without -o");
	if (!settings->select.inputs.count && !target && !invocation->operand_count)
		return error_remedy(error_usage("there is nothing to explain"),
				    "give a command, -p PID, or -i FILE");
	if (output && !strcmp(output, "-"))
		return error_remedy(
			error_usage("-o - is not possible: the recording is read again"),
			"give the name of a file");
	return NULL;
}

/* The file has no name, so nothing is left behind however tpprof ends. */
static struct error *open_scratch_file(struct words *paths)
{
	AUTO_FREE char *name = mem_printf("%s/tpprof-XXXXXX", getenv("TMPDIR") ?: P_tmpdir);
	int fd = mkostemp(name, O_CLOEXEC);

	if (fd < 0)
		return error_remedy(error_errno(errno, "cannot create %s", name),
				    "set TMPDIR, or name a file with -o");
	unlink(name);
	vec_push(paths, mem_printf("/proc/self/fd/%d", fd));
	return NULL;
}

static struct error *record(struct why_settings *settings, struct invocation *invocation)
{
	struct recording_settings *recording = &settings->recording;
	struct words *inputs = &settings->select.inputs;
	struct error *error = NULL;

	if (recording->recorder.path)
		words_add(inputs, recording->recorder.path);
	else
		error = open_scratch_file(inputs);
	if (error)
		return error;
	recording->recorder.path = inputs->items[0];
	recording->capture.options.wall = recording->without_totals = true;
	return make_recording(recording, invocation);
}

static bool is_mostly_on_unnamed_socket(const struct causes *causes)
{
	const struct cause *largest = causes->ranked.items;

	return causes->ranked.count && largest->file && !strcmp(largest->file, SOCKET_UNNAMED);
}

static struct error *answer(struct why_settings *settings, struct invocation *invocation,
			    struct session *session, const char *kept)
{
	AUTO(why_release) struct why why = { 0 };
	struct error *error = why_ask(session, &why);
	struct output output;

	if (error)
		return error;
	if (is_mostly_on_unnamed_socket(&why.path) || is_mostly_on_unnamed_socket(&why.work))
		notices_add(
			&invocation->notices,
			"a socket that is connected during the recording shows as " SOCKET_UNNAMED
			"; --args names it by its peer");
	print_notices(&invocation->notices);
	output_open_stream(&output, invocation->operand_count ? OUTPUT_STDERR : OUTPUT_STDOUT);
	(settings->json ? print_why_json : print_why)(&output.out, &why, kept);
	return output_close(&output, NULL);
}

/* Takes over @refusal, which stands unless a trigger wrote the file. */
static struct error *answer_without_wall(struct why_settings *settings, struct error *refusal)
{
	AUTO(notices_release) struct notices notices = { 0 };
	struct session *session = NULL;
	struct output output;

	settings->select.session.only_wall = false;
	settings->select.session.only_calls = NULL;
	error_free(select_open(&settings->select, &notices, &session));
	if (session && has_fired_trigger(session)) {
		error_free(refusal);
		output_open_stream(&output, OUTPUT_STDOUT);
		refusal = print_fired_call(&output.out, session, settings->json);
		print_notices(&notices);
		refusal = output_close(&output, refusal);
	}
	session_free(session);
	return refusal;
}

static bool can_read_again(const struct words *inputs)
{
	struct stat status;

	return inputs->count == 1 && !stat(inputs->items[0], &status) && S_ISREG(status.st_mode);
}

static struct error *run(void *parsed, struct invocation *invocation)
{
	struct why_settings *settings = parsed;
	const struct words *inputs = &settings->select.inputs;
	const char *kept = inputs->count ? inputs->items[0] : settings->recording.recorder.path;
	struct error *error = check_settings(settings, invocation);
	struct session *session = NULL;

	if (!error && !inputs->count)
		error = record(settings, invocation);
	if (error)
		return error;
	why_set_options(&settings->select.session);
	error = select_open(&settings->select, &invocation->notices, &session);
	if (error && can_read_again(inputs))
		return answer_without_wall(settings, error);
	error = error ?: answer(settings, invocation, session, kept);
	session_free(session);
	return error;
}

static void release(void *parsed)
{
	struct why_settings *settings = parsed;

	capture_settings_release(&settings->recording.capture);
	select_release(&settings->select);
}

const struct command why_command = {
	.name = "why",
	.summary = "say on one screen why a command or a server is slow",
	.usage = "[OPTIONS] [--] COMMAND...\n"
		 "[OPTIONS] -p PIDS\n"
		 "[OPTIONS] -i FILE",
	.details = "Examples:\n"
		   "  tpprof why make -j8                 what the build waits for\n"
		   "  tpprof why -p 1234 --duration 5s    what a server's threads do\n"
		   "  tpprof why -o slow.data ./job       also keep the recording for report\n",
	.operands = OPERANDS_PROGRAM,
	.options = options,
	.settings_size = sizeof(struct why_settings),
	.run = run,
	.release = release,
};
