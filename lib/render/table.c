/* Builds tables, reads their cells, and writes them as JSON. */
#include "tpprof/render/table.h"

#include "tpprof/base/json.h"

struct table *table_new(enum table_format format, const char *name, const char *title)
{
	return mem_dup(&(struct table){ format, name, .title = title }, sizeof(struct table));
}

void table_free(struct table *table)
{
	if (table->free_context)
		table->free_context(table->context);
	vec_release(&table->columns);
	vec_release(&table->rows);
	out_release(&table->scratch);
	free(table);
}

void table_add_columns(struct table *table, const struct table_column *columns, size_t count)
{
	for (const struct table_column *column = columns; column < columns + count; column++)
		if ((table->format == TABLE_JSON ? column->name : column->title) &&
		    (!column->only || (column->only & table->format)))
			vec_push(&table->columns, *column);
}

static struct table_cell read_key(struct table *table, const void *row, size_t index)
{
	struct outbuf *text = &table->scratch;

	datum_show(*(const struct datum *const *)row + index, text);
	/* The data of a write() may hold NULs. */
	for (size_t i = 0; i < text->size; i++)
		text->data[i] = text->data[i] ?: '.';
	return (struct table_cell){ .text = out_cstr(text) };
}

void table_add_key(struct table *table, const char *title, size_t index)
{
	vec_push(&table->columns,
		 (struct table_column){ .title = title, .at = index, .read = read_key });
}

void table_add_array(struct table *table, const void *items, size_t size, size_t count,
		     size_t shown)
{
	for (size_t i = 0; i < MIN(count, shown); i++)
		vec_push(&table->rows, (const char *)items + i * size);
	table->left_out += count - MIN(count, shown);
}

void table_add_footer(struct table *table, const void *row)
{
	if (table->format != TABLE_TEXT)
		return;
	vec_push(&table->rows, row);
	table->footers++;
}

struct table_cell table_read(struct table *table, const struct table_column *column,
			     const void *row)
{
	const void *member = (const char *)row + column->at;

	table->scratch.size = 0;
	if (column->read)
		return column->read(table, row, column->at);
	switch (column->type) {
	case COLUMN_TEXT:
		return (struct table_cell){ .text = *(const char *const *)member };
	case COLUMN_ID:
		return (struct table_cell){ .number = (u64)(s32)load_u32(member) };
	case COLUMN_DURATIONS:
		return (struct table_cell){ .durations = member };
	default:
		return (struct table_cell){ .number = load_u64(member) };
	}
}

static void write_histogram(const char *key, const struct histogram *durations, struct outbuf *out)
{
	struct octaves octaves = histogram_octaves(durations);

	json_open(out, key, '[');
	for (int i = octaves.first; i < octaves.end; i++) {
		if (!octaves.counts[i])
			continue;
		json_open(out, NULL, '{');
		json_u64(out, "from", octave_start(i));
		json_u64(out, "to", octave_start(i + 1));
		json_u64(out, "count", octaves.counts[i]);
		json_close(out, '}');
	}
	json_close(out, ']');
}

static void write_member(struct table *table, const struct table_column *column, const void *row,
			 struct outbuf *out)
{
	struct table_cell cell = table_read(table, column, row);

	if (column->write) {
		json_key(out, column->name);
		column->write(table, row, out);
	} else if (column->type == COLUMN_TEXT) {
		json_string(out, column->name, cell.text);
	} else if (column->type == COLUMN_ID) {
		json_s64(out, column->name, (s64)cell.number);
	} else if (column->type == COLUMN_DURATIONS) {
		write_histogram(column->name, cell.durations, out);
	} else {
		json_u64(out, column->name, cell.number);
	}
}

void table_write_json(struct table *table, struct outbuf *out)
{
	json_wrap(out, 1);
	json_open(out, table->name, '[');
	vec_for_each(row, &table->rows) {
		json_wrap(out, 2);
		json_open(out, NULL, '{');
		vec_for_each(column, &table->columns)
			write_member(table, column, *row, out);
		json_close(out, '}');
	}
	json_close(out, ']');
}
