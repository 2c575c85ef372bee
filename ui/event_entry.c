/* An event's name, kind and, on request, its fields or terms. */
#include "ui/event_entry.h"

#include "tpprof/base/json.h"
#include "tpprof/kernel/tracefs.h"
#include "tpprof/syscall/tracepoints.h"
#include "tpprof/tracepoint/format.h"

#define NAME_WIDTH 54
#define FIELD_WIDTH 26
#define INDENT "      "

const char *event_kind_name(enum event_kind kind)
{
	static const char *const names[EVENT_KIND_COUNT] = {
		[EVENT_PROBE] = "probe",       [EVENT_HARDWARE] = "hardware",
		[EVENT_SOFTWARE] = "software", [EVENT_CACHE] = "cache",
		[EVENT_PMU] = "pmu",           [EVENT_VENDOR] = "vendor",
		[EVENT_SYSCALL] = "syscall",   [EVENT_TRACEPOINT] = "tracepoint",
	};

	return names[kind];
}

static void print_field(struct entry_printer *printer, const struct field *field,
			enum syscall_edge edge)
{
	const char *side = edge == EDGE_ENTER ? "enter" : edge == EDGE_EXIT ? "exit" : NULL;
	struct outbuf *out = printer->out;

	if (printer->format == ENTRIES_JSON) {
		json_open(out, NULL, '{');
		json_string(out, "name", field->name);
		json_optional(out, "type", field->type);
		json_u64(out, "size", field->size);
		json_bool(out, "signed", field->is_signed);
		json_optional(out, "half", side);
		json_close(out, '}');
		return;
	}
	out_printf(out, INDENT "%-*s", side ? 7 : 0, side ?: "");
	out_text_column(out, field->name, FIELD_WIDTH);
	out_char(out, ' ');
	out_text(out, field->type);
	out_char(out, '\n');
}

static void print_fields(struct entry_printer *printer, const struct catalog_entry *entry,
			 enum syscall_edge edge)
{
	AUTO_FREE char *name =
		edge ? syscall_edge_name(edge, entry->tracepoint) : mem_strdup(entry->tracepoint);
	struct format *format = NULL;
	AUTO_FREE char *text = NULL;

	notices_add_error(printer->notices,
			  tracefs_format(printer->kernel, entry->system, name, &text)
				  ?: format_parse(entry->system, text, &format));
	/* A syscall's first field is its number, which its name makes plain. */
	for (u32 i = format ? format->common_count + !!edge : 0; format && i < format->field_count;
	     i++)
		print_field(printer, &format->fields[i], edge);
	format_free(format);
}

static void print_all_fields(struct entry_printer *printer, const struct catalog_entry *entry)
{
	print_fields(printer, entry, entry->kind == EVENT_SYSCALL ? EDGE_ENTER : EDGE_NONE);
	if (entry->kind == EVENT_SYSCALL)
		print_fields(printer, entry, EDGE_EXIT);
}

static void print_json_pmu(struct outbuf *out, const struct catalog_entry *entry)
{
	const struct pmu_alias *alias = entry->pmu_alias;

	json_optional(out, "pmu", entry->pmu->name);
	if (alias) {
		json_optional(out, "definition", alias->terms);
		json_optional(out, "unit", alias->unit);
		json_double(out, "scale", "%.17g", alias->scale);
	}
	json_open(out, "terms", '[');
	vec_for_each(format, &entry->pmu->formats)
		json_string(out, NULL, format->name);
	json_close(out, ']');
}

static void print_json(struct entry_printer *printer, const struct catalog_entry *entry,
		       bool supported)
{
	struct outbuf *out = printer->out;

	if (!printer->count)
		json_open(out, NULL, '[');
	json_wrap(out, 1);
	json_open(out, NULL, '{');
	json_string(out, "name", entry->name);
	json_optional(out, "kind", event_kind_name(entry->kind));
	json_bool(out, "supported", supported);
	json_optional(out, "alias", entry->alias);
	json_optional(out, "description", entry->description);
	if (entry->pmu)
		print_json_pmu(out, entry);
	if (entry->system && printer->verbose) {
		json_open(out, "fields", '[');
		print_all_fields(printer, entry);
		json_close(out, ']');
	}
	json_close(out, '}');
}

static void print_detail(struct outbuf *out, const char *label, const char *text)
{
	if (!text || !*text)
		return;
	out_printf(out, INDENT "%s", label);
	out_text(out, text);
	out_char(out, '\n');
}

static void print_text_pmu(struct outbuf *out, const struct catalog_entry *entry)
{
	AUTO(out_release) struct outbuf terms = { 0 };

	if (entry->pmu_alias) {
		print_detail(out, "definition: ", entry->pmu_alias->terms);
		print_detail(out, "unit: ", entry->pmu_alias->unit);
	}
	vec_for_each(format, &entry->pmu->formats)
		out_printf(&terms, "%s%s", terms.size ? ", " : "", format->name);
	print_detail(out, "terms: ", out_cstr(&terms));
	if (entry->pmu->per_cpu_only)
		print_detail(out, "", "counts for the whole machine: use -a");
}

static void print_text(struct entry_printer *printer, const struct catalog_entry *entry,
		       bool supported)
{
	AUTO_FREE char *names =
		entry->alias ? mem_printf("%s or %s", entry->name, entry->alias) : NULL;
	struct outbuf *out = printer->out;

	out_str(out, "  ");
	out_text_column(out, names ?: entry->name, NAME_WIDTH);
	out_printf(out, " [%s%s]\n", event_kind_name(entry->kind),
		   !supported                     ? ", not here"
		   : entry->kind == EVENT_SYSCALL ? " pair"
						  : "");
	if (!printer->verbose)
		return;
	print_detail(out, "", entry->description);
	if (entry->pmu)
		print_text_pmu(out, entry);
	if (entry->system)
		print_all_fields(printer, entry);
}

void print_entry(struct entry_printer *printer, const struct catalog_entry *entry, bool supported)
{
	if (printer->format == ENTRIES_JSON) {
		print_json(printer, entry, supported);
	} else if (printer->format == ENTRIES_TEXT) {
		print_text(printer, entry, supported);
	} else {
		out_text(printer->out, entry->name);
		out_char(printer->out, '\n');
	}
	printer->count++;
}

void finish_entries(struct entry_printer *printer)
{
	if (printer->format != ENTRIES_JSON)
		return;
	if (!printer->count)
		json_open(printer->out, NULL, '[');
	json_finish(printer->out, ']');
}
