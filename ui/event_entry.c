/* An event's name, kind and, on request, its fields or terms. */
#include "ui/event_entry.h"

#include "tpprof/base/escape.h"
#include "tpprof/kernel/tracefs.h"
#include "tpprof/tracepoint/format.h"

#define NAME_WIDTH 54
#define FIELD_WIDTH 26
#define INDENT "      "

const char *event_kind_name(enum event_kind kind)
{
	static const char *const names[EVENT_KIND_COUNT] = {
		[EVENT_HARDWARE] = "hardware",     [EVENT_SOFTWARE] = "software",
		[EVENT_CACHE] = "cache",           [EVENT_PMU] = "pmu",
		[EVENT_VENDOR] = "vendor",         [EVENT_SYSCALL] = "syscall",
		[EVENT_TRACEPOINT] = "tracepoint",
	};

	return names[kind];
}

static void print_json_if_set(struct outbuf *out, const char *key, const char *text)
{
	if (text)
		out_json_member(out, key, text);
}

/* @half is NULL outside a pair. */
static void print_field(struct entry_printer *printer, const struct field *field, const char *half,
			bool first)
{
	struct outbuf *out = printer->out;

	if (printer->format == ENTRIES_JSON) {
		out_str(out, first ? "{\"name\": " : ", {\"name\": ");
		out_json(out, field->name);
		print_json_if_set(out, "type", field->type);
		out_printf(out, ", \"size\": %u, \"signed\": %s", field->size,
			   field->is_signed ? "true" : "false");
		print_json_if_set(out, "half", half);
		out_char(out, '}');
		return;
	}
	out_printf(out, INDENT "%-*s", half ? 7 : 0, half ?: "");
	out_text_column(out, field->name, FIELD_WIDTH);
	out_char(out, ' ');
	out_text(out, field->type);
	out_char(out, '\n');
}

static void print_fields(struct entry_printer *printer, const struct catalog_entry *entry,
			 const char *half, size_t *printed)
{
	char *name = half ? mem_printf("sys_%s_%s", half, entry->tracepoint)
			  : mem_strdup(entry->tracepoint);
	struct format *format = NULL;
	char *text = NULL;

	notices_add_error(printer->notices,
			  tracefs_format(printer->kernel, entry->system, name, &text)
				  ?: format_parse(entry->system, text, &format));
	for (u32 i = format ? format->common_count : 0; format && i < format->field_count; i++)
		if (!half || strcmp(format->fields[i].name, "__syscall_nr") != 0)
			print_field(printer, &format->fields[i], half, !(*printed)++);
	format_free(format);
	free(text);
	free(name);
}

static void print_all_fields(struct entry_printer *printer, const struct catalog_entry *entry)
{
	size_t printed = 0;

	print_fields(printer, entry, entry->kind == EVENT_SYSCALL ? "enter" : NULL, &printed);
	if (entry->kind == EVENT_SYSCALL)
		print_fields(printer, entry, "exit", &printed);
}

static void print_json_pmu(struct outbuf *out, const struct catalog_entry *entry)
{
	const struct pmu_alias *alias = entry->pmu_alias;

	print_json_if_set(out, "pmu", entry->pmu->name);
	if (alias) {
		print_json_if_set(out, "definition", alias->terms);
		print_json_if_set(out, "unit", alias->unit);
		out_printf(out, ", \"scale\": %.17g", alias->scale);
	}
	out_str(out, ", \"terms\": [");
	vec_for_each(format, &entry->pmu->formats) {
		out_str(out, format == entry->pmu->formats.items ? "" : ", ");
		out_json(out, format->name);
	}
	out_char(out, ']');
}

static void print_json(struct entry_printer *printer, const struct catalog_entry *entry,
		       bool supported)
{
	struct outbuf *out = printer->out;

	out_str(out, printer->count ? ",\n {\"name\": " : "[{\"name\": ");
	out_json(out, entry->name);
	print_json_if_set(out, "kind", event_kind_name(entry->kind));
	out_printf(out, ", \"supported\": %s", supported ? "true" : "false");
	print_json_if_set(out, "alias", entry->alias);
	print_json_if_set(out, "description", entry->description);
	if (entry->pmu)
		print_json_pmu(out, entry);
	if (entry->system && printer->verbose) {
		out_str(out, ", \"fields\": [");
		print_all_fields(printer, entry);
		out_char(out, ']');
	}
	out_char(out, '}');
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
	struct outbuf terms = { 0 };

	if (entry->pmu_alias) {
		print_detail(out, "definition: ", entry->pmu_alias->terms);
		print_detail(out, "unit: ", entry->pmu_alias->unit);
	}
	vec_for_each(format, &entry->pmu->formats)
		out_printf(&terms, "%s%s", terms.size ? ", " : "", format->name);
	print_detail(out, "terms: ", out_cstr(&terms));
	out_release(&terms);
	if (entry->pmu->per_cpu_only)
		print_detail(out, "", "counts for the whole machine: use -a");
}

static void print_text(struct entry_printer *printer, const struct catalog_entry *entry,
		       bool supported)
{
	char *names = entry->alias ? mem_printf("%s or %s", entry->name, entry->alias) : NULL;
	struct outbuf *out = printer->out;

	out_str(out, "  ");
	out_text_column(out, names ?: entry->name, NAME_WIDTH);
	out_printf(out, " [%s%s]\n", event_kind_name(entry->kind),
		   !supported                     ? ", not here"
		   : entry->kind == EVENT_SYSCALL ? " pair"
						  : "");
	free(names);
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
	if (printer->format == ENTRIES_JSON)
		out_str(printer->out, printer->count ? "]\n" : "[]\n");
}
