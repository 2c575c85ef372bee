/* A pipe in place of the terminal. */
#include "ui/command_output.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "tpprof/base/file.h"
#include "tpprof/base/units.h"
#include "ui/output.h"

#define KEPT_BYTES (64 * KIB)
/* A command that fills the pipe between two readings has to wait. */
#define PIPE_BYTES MIB

struct error *command_output_open(struct command_output *output)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC))
		return error_errno(errno, "cannot make a pipe for the command's output");
	*output = (struct command_output){ true, .reader = ends[0], .writer = ends[1] };
	fcntl(output->reader, F_SETFL, O_NONBLOCK);
	fcntl(output->reader, F_SETPIPE_SZ, (int)PIPE_BYTES);
	output->stdio[0] = isatty(STDIN_FILENO) ? open("/dev/null", O_RDONLY | O_CLOEXEC) : -1;
	output->stdio[1] = output->writer;
	output->stdio[2] = isatty(STDERR_FILENO) ? output->writer : -1;
	return NULL;
}

static void drop_oldest_lines(struct command_output *output)
{
	struct outbuf *text = &output->text;
	char *start = text->data + text->size - KEPT_BYTES;
	char *line_end = memchr(start, '\n', KEPT_BYTES / 2);
	size_t dropped = (size_t)((line_end ? line_end + 1 : start) - text->data);

	text->size -= dropped;
	memmove(text->data, text->data + dropped, text->size);
	output->dropped += dropped;
}

void command_output_read(struct command_output *output)
{
	struct outbuf *text = &output->text;
	ssize_t size;

	if (!output->is_captured)
		return;
	size = read(output->reader, out_reserve(text, PIPE_BYTES), PIPE_BYTES);
	text->size += (size_t)MAX(size, 0);
	if (text->size > KEPT_BYTES)
		drop_oldest_lines(output);
}

void command_output_close(struct command_output *output)
{
	if (!output->is_captured)
		return;
	command_output_read(output);
	if (output->dropped)
		tell_user("the first %s of the command's output were not kept; redirect it to keep "
			  "all",
			  format_size(output->dropped).text);
	write_all(STDOUT_FILENO, output->text.data, output->text.size);
	out_release(&output->text);
	close(output->reader);
	close(output->writer);
	if (output->stdio[0] >= 0)
		close(output->stdio[0]);
}
