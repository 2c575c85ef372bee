/*
 * A table is a list of rows, which are any structs, and a list of columns. A column says once what
 * it is called, what type it has and how to read it from a row. The same table is then written as
 * text, as JSON or as HTML, and the browser draws its columns.
 */
#pragma once

#include "tpprof/profile/histogram.h"
#include "tpprof/query/key.h"

enum table_format {
	TABLE_TEXT = 1 << 0,
	TABLE_JSON = 1 << 1,
	TABLE_HTML = 1 << 2,
	TABLE_BROWSER = 1 << 3,
};

/* Each comment gives the type of a row's member, and how it reads. JSON has the plain value. */
enum column_type {
	COLUMN_TEXT,      /* const char *: untrusted */
	COLUMN_ID,        /* s32: 1234 */
	COLUMN_COUNT,     /* u64: 1234 in text, and 1,234 in HTML */
	COLUMN_TIME,      /* u64 nanoseconds: 1.23 ms */
	COLUMN_SHARE,     /* u64: as a percentage of the table's @whole */
	COLUMN_DURATIONS, /* struct histogram: bars */
};

struct table;

struct table_cell {
	u64 number;
	const char *text; /* in text, it may also stand for a number */
	const struct histogram *durations;
	bool absent;        /* @number means nothing here, and is hidden except in JSON */
	const char *colour; /* an escape sequence, for a terminal; or NULL */
};

struct table_column {
	const char *name;  /* its key in JSON; NULL leaves it out of JSON */
	const char *title; /* NULL leaves it out of every other format */
	enum column_type type;
	/* Where a row holds the value; or, with @read, whatever that wants to be told. */
	size_t at;
	/* For a computed value. It may build its text in the table's @scratch, which is empty. */
	struct table_cell (*read)(struct table *table, const void *row, size_t at);
	/* For a cell that no type describes: writes it in the table's format, escaped. */
	void (*write)(const struct table *table, const void *row, struct outbuf *out);
	unsigned only; /* the formats that have it; 0 for all */
	int width;     /* in text; 0 to fit the values */
};

struct table {
	enum table_format format;
	const char *name;  /* its key in JSON, and its class in HTML */
	const char *title; /* in HTML */
	const char *note;  /* a sentence on how to read it; or NULL */
	VEC(struct table_column) columns;
	VEC(const void *) rows;
	size_t footers;  /* how many of the last rows are totals */
	size_t left_out; /* how many further rows there are */
	u64 whole;       /* what shares are of */

	/* In text. */
	bool perf_style;       /* the titles follow a '#' and keep their capitals */
	const char *separator; /* in place of the padding; or NULL */
	bool colour;

	void *context; /* for the readers */
	void (*free_context)(void *context);
	struct outbuf scratch;
};

struct table *table_new(enum table_format format, const char *name, const char *title);
void table_free(struct table *table);
DEFINE_AUTO_POINTER(struct table, table_free)

/* Copies those of the columns that the table's format has. */
void table_add_columns(struct table *table, const struct table_column *columns, size_t count);
/* Adds a column for a sort key, in a table whose rows begin with an array of the keys' values. */
void table_add_key(struct table *table, const char *title, size_t index);
/* Adds the first @shown of the items of a VEC, which must outlive the table. */
#define table_add_rows(table, vec, shown)                                                          \
	table_add_array(table, (vec)->items, vec_item_size(vec), (vec)->count, shown)
void table_add_array(struct table *table, const void *items, size_t size, size_t count,
		     size_t shown);
/* In text, adds a row of totals. The other formats have none. */
void table_add_footer(struct table *table, const void *row);

/* The text of a cell lasts until the next call. */
struct table_cell table_read(struct table *table, const struct table_column *column,
			     const void *row);

/* The titles and the rows, a line each. */
void table_write_text(struct table *table, struct outbuf *out);
/* The same in parts. The first sets the widths. The second writes @count cells and no newline. */
void table_write_titles(struct table *table, struct outbuf *out);
void table_write_cells(struct table *table, const void *row, size_t count, struct outbuf *out);
/* A line of bars for each power of two. */
void write_histogram_text(const struct histogram *durations, struct outbuf *out);

/* A member of the current object: an array with an object for each row, a line each. */
void table_write_json(struct table *table, struct outbuf *out);
/* With its title and note, for the page of lib/export. */
void table_write_html(struct table *table, struct outbuf *out);
