/* The screen as plain data: views draw cells here, and terminal.c copies them out. */
#pragma once

#include "tpprof/base/outbuf.h"

#define FLAME_SHADES 6
#define HEAT_SHADES 6
#define DOING_STYLES 7

/* What a cell means. How that looks is the terminal's business. */
enum style {
	STYLE_PLAIN,
	STYLE_DIM,
	STYLE_STRONG,
	STYLE_ACCENT,
	STYLE_HOT,
	STYLE_WARM,
	STYLE_KERNEL,
	STYLE_LABEL,
	STYLE_ERROR,
	STYLE_HEADING,
	STYLE_CURSOR,
	STYLE_MATCH,
	STYLE_TITLE,
	STYLE_TITLE_STRONG,
	STYLE_TITLE_CAUTION,
	STYLE_TITLE_ALARM,
	STYLE_FLAME_ANCESTOR,
	STYLE_FLAME_LABEL,
	STYLE_FLAME_USER,
	STYLE_FLAME_KERNEL = STYLE_FLAME_USER + FLAME_SHADES,
	STYLE_MARK = STYLE_FLAME_KERNEL + FLAME_SHADES, /* on a coloured chart */
	STYLE_DOING, /* by enum doing: its colour behind that of running */
	STYLE_HEAT = STYLE_DOING + DOING_STYLES,
	STYLE_COUNT = STYLE_HEAT + HEAT_SHADES,
};

struct cell {
	u32 code;      /* 0 in the right half of a wide character */
	u32 combining; /* or 0 */
	enum style style;
};

struct box {
	int x, y, width, height;
};

/* Ready when zeroed. */
struct grid {
	int width, height;
	bool ascii;  /* lines and bars get stand-ins, and other characters a question mark */
	bool colour; /* without it, whatever only colour would tell needs a shape */
	VEC(struct cell) cells;
	bool has_caret;
	int caret_x, caret_y;
};

void out_utf8(struct outbuf *out, u32 code);

void grid_clear(struct grid *grid);
void grid_release(struct grid *grid);
/* Row @y as UTF-8, without trailing blanks. */
void grid_write_row(const struct grid *grid, int y, struct outbuf *out);

static inline struct cell *grid_cell(const struct grid *grid, int x, int y)
{
	return &grid->cells.items[(size_t)y * (size_t)grid->width + (size_t)x];
}

static inline bool box_holds(struct box box, int x, int y)
{
	return x >= box.x && x < box.x + box.width && y >= box.y && y < box.y + box.height;
}

/* These cut a part off @box and return it. */
struct box box_take_top(struct box *box, int height);
struct box box_take_bottom(struct box *box, int height);
struct box box_take_right(struct box *box, int width);

/* Writes along one row and never past its end. Any text may be untrusted. */
struct pen {
	struct grid *grid;
	int x, y, end;
};

/* A row that is outside the box or the grid gives a pen with no room. */
struct pen pen_at(struct grid *grid, struct box box, int row);

static inline int pen_room(const struct pen *pen)
{
	return pen->end - pen->x;
}

/* A pen for the next, or the last, @width columns, which this one gives up. */
struct pen pen_take(struct pen *pen, int width);
struct pen pen_take_right(struct pen *pen, int width);

/* Text that does not fit ends in an ellipsis. */
void pen_text(struct pen *pen, enum style style, const char *text);
PRINTF_LIKE(3) void pen_printf(struct pen *pen, enum style style, const char *format, ...);
/* Right-aligned in the next @width columns. */
void pen_number(struct pen *pen, int width, enum style style, const char *text);
/* At the end of the row. */
void pen_text_right(struct pen *pen, enum style style, const char *text);
/* @glyph is one column wide. */
void pen_repeat(struct pen *pen, enum style style, const char *glyph, int count);
/* Gives @style to all that @pen could reach, but for search matches. */
void pen_restyle(struct pen pen, enum style style);

/* A bar of @width columns, full to @solid and shaded to @shaded, both from 0 to 1. */
void pen_bar(struct pen *pen, int width, double solid, double shaded);
/* A cell filled from below to this many eighths, from 0 to 8. */
const char *column_glyph(int eighths);

/* Clears @box, frames it, and returns its inside. */
struct box grid_frame(struct grid *grid, struct box box, const char *title);

/* The bytes of @text that go on a line of @width columns, broken at a blank if there is one. */
size_t wrap_length(const char *text, int width);
/* Draws @text in lines, and returns how many it needs. With a NULL @grid it only counts. */
int grid_paragraph(struct grid *grid, struct box box, enum style style, const char *text);
