/* perf's options for the columns and the nesting of a text report. */
#pragma once

#include "cmd/options.h"
#include "ui/row_table.h"

struct layout_settings {
	struct row_style style; /* only the members that these options set */
	struct words fields;
};

/* A group for a struct layout_settings. */
extern const struct option layout_options[];

/* Sets the columns of numbers that -F names, and puts its keys at the start of @sort. */
MUST_CHECK struct error *layout_apply_fields(struct layout_settings *layout, struct words *sort);
/* The option that only text can follow, or NULL. */
const char *layout_needs_text(const struct layout_settings *layout);
