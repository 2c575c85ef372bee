/* The columns of the process tree. */
#include "ui/processes.h"

#include "tpprof/base/json.h"
#include "tpprof/render/table.h"
#include "tpprof/syscall/copies.h"

#define INDENT_MAX 40
#define ROW(member) offsetof(struct process_row, member)

static struct table_cell read_cpu_time(struct table *table, const void *row, UNUSED size_t at)
{
	const struct process_tree *tree = table->context;

	return (struct table_cell){ ((const struct process_row *)row)->cpu_time,
				    .absent = !tree->has_cpu_time };
}

static struct table_cell read_status(struct table *table, const void *data, UNUSED size_t at)
{
	const struct process_row *row = data;

	if (row->end.cause == END_EXITED)
		out_s64(&table->scratch, row->end.code);
	else if (row->end.cause == END_KILLED && row->end.code)
		signal_print_name(row->end.code, &table->scratch);
	else
		out_str(&table->scratch, row->is_running  ? "running"
					 : row->end.cause ? "killed"
							  : "?");
	return (struct table_cell){ .text = out_cstr(&table->scratch) };
}

static struct table_cell read_command(struct table *table, const void *data, UNUSED size_t at)
{
	const struct process_row *row = data;

	out_repeat(&table->scratch, ' ', 2 * MIN(row->depth, INDENT_MAX));
	print_command_line(&table->scratch, row->cmdline, row->comm);
	return (struct table_cell){ .text = out_cstr(&table->scratch) };
}

static void write_state(UNUSED const struct table *table, const void *data, struct outbuf *out)
{
	const struct process_row *row = data;

	out_json(out, row->is_running                ? "running"
		      : row->end.cause == END_EXITED ? "exited"
		      : row->end.cause == END_KILLED ? "killed"
						     : "ended");
}

static void write_exit_status(UNUSED const struct table *table, const void *data,
			      struct outbuf *out)
{
	const struct process_end *end = &((const struct process_row *)data)->end;

	if (end->cause == END_EXITED)
		out_s64(out, end->code);
	else
		out_str(out, "null");
}

static void write_signal(UNUSED const struct table *table, const void *data, struct outbuf *out)
{
	const struct process_end *end = &((const struct process_row *)data)->end;
	AUTO(out_release) struct outbuf name = { 0 };

	signal_print_name(end->code, &name);
	out_json(out, end->cause == END_KILLED && end->code ? out_cstr(&name) : NULL);
}

static void write_began_earlier(UNUSED const struct table *table, const void *row,
				struct outbuf *out)
{
	out_str(out, ((const struct process_row *)row)->began_earlier ? "true" : "false");
}

static const struct table_column columns[] = {
	{ "pid", "Pid", COLUMN_ID, .at = ROW(pid) },
	{ "ppid", NULL, COLUMN_ID, .at = ROW(ppid) },
	{ "depth", NULL, COLUMN_ID, .at = ROW(depth) },
	{ "start", "Start", COLUMN_TIME, .at = ROW(start) },
	{ "began_earlier", .write = write_began_earlier },
	{ "elapsed", "Elapsed", COLUMN_TIME, .at = ROW(elapsed) },
	{ "cpu_time", "On CPU", COLUMN_TIME, .read = read_cpu_time },
	{ NULL, "Status", COLUMN_TEXT, .read = read_status },
	{ "state", .write = write_state },
	{ "exit_status", .write = write_exit_status },
	{ "signal", .write = write_signal },
	{ NULL, "Command", COLUMN_TEXT, .read = read_command },
	{ "comm", NULL, COLUMN_TEXT, .at = ROW(comm) },
	{ "cmdline", NULL, COLUMN_TEXT, .at = ROW(cmdline) },
	{ "cgroup", NULL, COLUMN_TEXT, .at = ROW(cgroup) },
};

static void print_notes(const struct process_tree *tree, struct outbuf *out)
{
	bool lacks_any = false;

	vec_for_each(row, &tree->rows)
		lacks_any |= !row->cmdline ||
			     (!row->is_running && !row->end.code && row->end.cause != END_EXITED);
	out_str(out, tree->has_cpu_time
			     ? "# The time on CPU is the sum of a process's own samples.\n"
			     : "# The recording has no samples of CPU time.\n");
	if (lacks_any)
		out_str(out,
			"# Some processes ended before their command line or status could be read; "
			"record --args has them all.\n");
}

void processes_print(const struct process_tree *tree, bool json, struct outbuf *out)
{
	AUTO_POINTER(table_free) struct table *table =
		table_new(json ? TABLE_JSON : TABLE_TEXT, "processes", "Processes");

	table->context = (void *)tree;
	table_add_columns(table, columns, ARRAY_SIZE(columns));
	table_add_rows(table, &tree->rows, SIZE_MAX);
	if (!json) {
		table_write_text(table, out);
		print_notes(tree, out);
		return;
	}
	json_open(out, NULL, '{');
	table_write_json(table, out);
	quality_write_json(&tree->quality, out);
	json_finish(out, '}');
}
