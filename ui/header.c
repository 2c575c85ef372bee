/* Prints a recording's metadata. */
#include "ui/header.h"

#include <time.h>

#include "tpprof/base/json.h"
#include "tpprof/base/units.h"
#include "ui/output.h"

#define LABEL_WIDTH 15

static const char *const role_names[] = {
	[ROLE_PLAIN] = "plain",     [ROLE_SIDEBAND] = "sideband", [ROLE_SYSCALL_PATH] = "path",
	[ROLE_OFF_CPU] = "off-cpu", [ROLE_WALL_CPU] = "on-cpu",   [ROLE_WAIT_LABEL] = "wait-label",
	[ROLE_CONTEXT] = "context",
};

/* By their bits in sample_type. */
static const char *const sample_parts[] = {
	"IP",
	"TID",
	"TIME",
	"ADDR",
	"READ",
	"CALLCHAIN",
	"ID",
	"CPU",
	"PERIOD",
	"STREAM_ID",
	"RAW",
	"BRANCH_STACK",
	"REGS_USER",
	"STACK_USER",
	"WEIGHT",
	"DATA_SRC",
	"IDENTIFIER",
	"TRANSACTION",
	"REGS_INTR",
	"PHYS_ADDR",
	"AUX",
	"CGROUP",
	"DATA_PAGE_SIZE",
	"CODE_PAGE_SIZE",
	"WEIGHT_STRUCT",
};

static void print_sample_type(struct outbuf *out, u64 type)
{
	for (const char *separator = ""; type; type &= type - 1, separator = "|") {
		unsigned bit = (unsigned)__builtin_ctzll(type);

		out_str(out, separator);
		if (bit < ARRAY_SIZE(sample_parts))
			out_str(out, sample_parts[bit]);
		else
			out_printf(out, "%#llx", 1ULL << bit);
	}
}

static void print_label(struct outbuf *out, const char *label)
{
	out_printf(out, "# %-*s: ", LABEL_WIDTH, label);
}

static void print_text(struct outbuf *out, const char *label, const char *text)
{
	if (!text)
		return;
	print_label(out, label);
	out_text(out, text);
	out_char(out, '\n');
}

static void print_number(struct outbuf *out, const char *label, u64 number)
{
	if (!number)
		return;
	print_label(out, label);
	out_printf(out, "%llu\n", number);
}

static void print_date(struct outbuf *out, u64 nanoseconds)
{
	time_t seconds = (time_t)(nanoseconds / NSEC_PER_SEC);
	struct tm date;
	char text[64];

	if (nanoseconds && localtime_r(&seconds, &date) &&
	    strftime(text, sizeof(text), "%F %T %z", &date))
		print_text(out, "captured on", text);
}

static void print_machine(struct outbuf *out, const struct metadata *metadata)
{
	print_text(out, "trigger", metadata->trigger);
	print_text(out, "fired by", metadata->trigger_cause);
	print_text(out, "hostname", metadata->hostname);
	print_text(out, "os release", metadata->kernel_release);
	print_text(out, "boot id", metadata->boot_id);
	print_text(out, "arch", metadata->arch);
	print_text(out, "byte order", metadata->big_endian ? "big-endian" : "little-endian");
	print_number(out, "cpus online", metadata->cpus_online);
	print_number(out, "cpus possible", metadata->cpus_possible);
	print_text(out, "cpu model", metadata->cpu_model);
	print_text(out, "cpu id", metadata->cpu_id);
	if (metadata->memory_kib)
		print_text(out, "total memory", format_size(metadata->memory_kib * KIB).text);
	print_number(out, "max stack", metadata->kernel_max_stack);
	if (!metadata->pmus.count)
		return;
	print_label(out, "pmus");
	vec_for_each(pmu, &metadata->pmus) {
		out_text(out, pmu->name);
		out_printf(out, "=%u%s", pmu->type, pmu == &vec_last(&metadata->pmus) ? "\n" : " ");
	}
}

void header_print_attr(struct outbuf *out, const struct event_desc *event)
{
	const struct perf_event_attr *attr = &event->attr;

	out_printf(out, "type %u, config %#llx, %s %llu, ", attr->type, attr->config,
		   attr->freq ? "frequency" : "period", attr->sample_period);
	print_sample_type(out, attr->sample_type);
}

static void print_event(struct outbuf *out, const struct metadata *metadata,
			const struct event_desc *event)
{
	print_label(out, "event");
	out_text(out, event->name);
	if (event->role != ROLE_PLAIN)
		out_printf(out, " (%s)", role_names[event->role]);
	out_str(out, ", ");
	header_print_attr(out, event);
	out_char(out, '\n');
	if (event->leader != event->index)
		print_text(out, "  group leader", metadata->events.items[event->leader]->name);
	print_text(out, "  filter", event->filter);
	print_text(out, "  syscalls", event->syscalls);
}

void header_print(struct outbuf *out, const struct metadata *metadata)
{
	print_date(out, metadata->clock_realtime);
	print_text(out, "written by", metadata->writer);
	print_number(out, "format version", metadata->format_version);
	if (metadata->command_line.count)
		print_label(out, "command line");
	vec_for_each(word, &metadata->command_line) {
		out_text(out, *word);
		out_char(out, word == &vec_last(&metadata->command_line) ? '\n' : ' ');
	}
	print_machine(out, metadata);
	vec_for_each(event, &metadata->events)
		print_event(out, metadata, *event);
	vec_for_each(listed, &metadata->build_ids) {
		print_label(out, "build id");
		out_printf(out, "%s ", build_id_format(&listed->id).text);
		out_text(out, listed->path);
		out_char(out, '\n');
	}
}

void header_tell(const struct metadata *metadata)
{
	struct output output;

	output_open_stream(&output, OUTPUT_STDERR);
	header_print(&output.out, metadata);
	error_free(output_close(&output, NULL));
}

static void print_json_event(struct outbuf *out, const struct event_desc *event)
{
	const struct perf_event_attr *attr = &event->attr;
	AUTO(out_release) struct outbuf parts = { 0 };

	json_open(out, NULL, '{');
	json_string(out, "name", event->name);
	json_string(out, "role", role_names[event->role]);
	json_string(out, "filter", event->filter);
	json_string(out, "syscalls", event->syscalls);
	json_u64(out, "leader", event->leader);
	json_u64(out, "type", attr->type);
	json_u64(out, "config", attr->config);
	json_u64(out, attr->freq ? "frequency" : "period", attr->sample_period);
	print_sample_type(&parts, attr->sample_type);
	json_string(out, "sample_type", out_cstr(&parts));
	json_close(out, '}');
}

void header_print_json(struct outbuf *out, const struct metadata *metadata)
{
	json_open(out, NULL, '{');
	json_u64(out, "format_version", metadata->format_version);
	json_u64(out, "captured_on", metadata->clock_realtime);
	json_string(out, "writer", metadata->writer);
	if (metadata->trigger) {
		json_open(out, "trigger", '{');
		json_string(out, "condition", metadata->trigger);
		json_string(out, "cause", metadata->trigger_cause);
		json_u64(out, "tid", metadata->trigger_tid);
		json_u64(out, "time", metadata->trigger_time);
		json_u64(out, "duration", metadata->trigger_duration);
		json_close(out, '}');
	}
	json_string(out, "hostname", metadata->hostname);
	json_string(out, "os_release", metadata->kernel_release);
	json_string(out, "boot_id", metadata->boot_id);
	json_string(out, "arch", metadata->arch);
	json_string(out, "byte_order", metadata->big_endian ? "big" : "little");
	json_string(out, "cpu_model", metadata->cpu_model);
	json_string(out, "cpu_id", metadata->cpu_id);
	json_u64(out, "cpus_online", metadata->cpus_online);
	json_u64(out, "cpus_possible", metadata->cpus_possible);
	json_u64(out, "memory_kib", metadata->memory_kib);
	json_open(out, "command_line", '[');
	vec_for_each(word, &metadata->command_line)
		json_string(out, NULL, *word);
	json_close(out, ']');
	json_open(out, "events", '[');
	vec_for_each(event, &metadata->events)
		print_json_event(out, *event);
	json_close(out, ']');
	json_open(out, "build_ids", '[');
	vec_for_each(listed, &metadata->build_ids) {
		json_open(out, NULL, '{');
		json_string(out, "build_id", build_id_format(&listed->id).text);
		json_string(out, "path", listed->path);
		json_close(out, '}');
	}
	json_close(out, ']');
	json_close(out, '}');
}
