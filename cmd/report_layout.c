/* report's -F, -t, -q, --hierarchy and --show-total-period. */
#include "cmd/report_layout.h"

#include <strings.h>

static const char *const field_names[] = {
	[FIELD_CHILDREN] = "overhead_children",
	[FIELD_OVERHEAD] = "overhead",
	[FIELD_SAMPLES] = "sample",
	[FIELD_PERIOD] = "period",
	NULL,
};

const struct option layout_options[] = {
	{ 'F', "fields", "FIELDS",
	  "columns: overhead, overhead_children, sample, period, then keys",
	  OPTION_LIST(struct layout_settings, fields), .words = field_names },
	{ 0, "show-total-period", NULL, "add a column of weights",
	  OPTION_FLAG(struct layout_settings, style.periods) },
	{ 't', "field-separator", "SEP", "put SEP between the columns, and no padding",
	  OPTION_STRING(struct layout_settings, style.separator) },
	{ 'H', "hierarchy", NULL, "nest the rows, a level for each sort key",
	  OPTION_FLAG(struct layout_settings, style.nested) },
	{ 'q', "quiet", NULL, "print only the rows; warnings go to standard error",
	  OPTION_FLAG(struct layout_settings, style.quiet) },
	{ 0 },
};

static enum row_field find_field(const char *name)
{
	enum row_field field = 0;

	while (field < FIELD_KINDS && strcasecmp(name, field_names[field]) != 0)
		field++;
	return field;
}

/* "+period,sample" */
static struct error *add_to_usual_columns(struct layout_settings *layout)
{
	vec_for_each(word, &layout->fields) {
		enum row_field field = find_field(*word + (**word == '+'));

		if (field != FIELD_SAMPLES && field != FIELD_PERIOD)
			return error_remedy(error_usage("-F adds only +sample and +period"),
					    "add keys with --sort");
		layout->style.counts |= field == FIELD_SAMPLES;
		layout->style.periods |= field == FIELD_PERIOD;
	}
	return NULL;
}

struct error *layout_apply_fields(struct layout_settings *layout, struct words *sort)
{
	AUTO(words_release) struct words keys = { 0 };
	struct row_style *style = &layout->style;

	if (style->separator && (!*style->separator || style->nested))
		return error_usage("-t needs a separator, and rows that are not nested");
	if (!layout->fields.count || **layout->fields.items == '+')
		return add_to_usual_columns(layout);
	vec_for_each(word, &layout->fields) {
		enum row_field field = find_field(*word);

		if (field == FIELD_KINDS)
			words_add_once(&keys, *word);
		else if (keys.count || style->field_count == FIELD_KINDS)
			return error_remedy(error_usage("-F cannot put %s there", *word),
					    "name each number once, and before the keys, as in "
					    "-F overhead,sample,sym");
		else
			style->fields[style->field_count++] = field;
		style->children |= field == FIELD_CHILDREN;
	}
	style->has_fields = true;
	vec_for_each(key, sort)
		words_add_once(&keys, *key);
	words_release(sort);
	vec_for_each(key, &keys)
		words_add(sort, *key);
	return NULL;
}

const char *layout_needs_text(const struct layout_settings *layout)
{
	const struct row_style *style = &layout->style;

	return layout->fields.count                 ? "-F"
	       : style->separator                   ? "-t"
	       : style->nested                      ? "--hierarchy"
	       : style->periods                     ? "--show-total-period"
	       : style->shape || style->chain_value ? "that style of -g"
						    : NULL;
}
