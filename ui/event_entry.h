/* Prints the events that "tpprof list" finds, one by one, as text, JSON or bare names. */
#pragma once

#include "tpprof/base/outbuf.h"
#include "tpprof/event/catalog.h"

enum entry_format {
	ENTRIES_TEXT,
	ENTRIES_JSON,
	ENTRIES_NAMES,
};

struct entry_printer {
	struct kernel *kernel;
	struct outbuf *out;
	struct notices *notices;
	enum entry_format format;
	bool verbose;

	size_t count; /* printed so far */
};

const char *event_kind_name(enum event_kind kind);

void print_entry(struct entry_printer *printer, const struct catalog_entry *entry, bool supported);
void finish_entries(struct entry_printer *printer);
