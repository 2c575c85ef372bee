/* Drawing into the cell grid. */
#include "ui/tui/grid.h"

#include <stdio.h>

#include "tpprof/base/escape.h"

#define ELLIPSIS U'…'

static const struct {
	u32 code;
	char ascii;
} stand_ins[] = {
	{ U'…', '~' }, { U'▸', '+' }, { U'▾', '-' }, { U'│', '|' }, { U'├', '|' }, { U'└', '`' },
	{ U'─', '-' }, { U'┌', '+' }, { U'┐', '+' }, { U'┘', '+' }, { U'›', '>' }, { U'·', '.' },
	{ U'▏', '|' }, { U'■', '#' }, { U'░', ':' }, { U'▁', '_' }, { U'▂', '.' }, { U'▃', ':' },
	{ U'▄', '-' }, { U'▅', '=' }, { U'▆', '+' }, { U'▇', '*' }, { U'█', '#' }, { U'━', '#' },
	{ U'╸', '|' }, { U'▴', '^' }, { U'◆', '@' }, { U'‹', '<' },
};

static u32 stand_in(u32 code)
{
	for (size_t i = 0; i < ARRAY_SIZE(stand_ins); i++)
		if (stand_ins[i].code == code)
			return (u32)stand_ins[i].ascii;
	return '?';
}

void out_utf8(struct outbuf *out, u32 code)
{
	static const u8 leads[] = { 0, 0xc0, 0xe0, 0xf0 };
	int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

	out_char(out, (char)(leads[more] | code >> 6 * more));
	while (more--)
		out_char(out, (char)(0x80 | (code >> 6 * more & 0x3f)));
}

void grid_clear(struct grid *grid)
{
	vec_resize(&grid->cells, (size_t)grid->width * (size_t)grid->height);
	vec_for_each(cell, &grid->cells)
		*cell = (struct cell){ .code = ' ' };
	grid->has_caret = false;
}

void grid_release(struct grid *grid)
{
	vec_release(&grid->cells);
}

void grid_write_row(const struct grid *grid, int y, struct outbuf *out)
{
	int end = grid->width;

	while (end && grid_cell(grid, end - 1, y)->code == ' ')
		end--;
	for (int x = 0; x < end; x++) {
		const struct cell *cell = grid_cell(grid, x, y);

		if (cell->code)
			out_utf8(out, cell->code);
		if (cell->combining)
			out_utf8(out, cell->combining);
	}
}

static int clamp(int value, int most)
{
	return MAX(0, MIN(value, most));
}

struct box box_take_top(struct box *box, int height)
{
	struct box part = { box->x, box->y, box->width, clamp(height, box->height) };

	box->y += part.height;
	box->height -= part.height;
	return part;
}

struct box box_take_bottom(struct box *box, int height)
{
	height = clamp(height, box->height);
	box->height -= height;
	return (struct box){ box->x, box->y + box->height, box->width, height };
}

struct box box_take_right(struct box *box, int width)
{
	width = clamp(width, box->width);
	box->width -= width;
	return (struct box){ box->x + box->width, box->y, width, box->height };
}

struct pen pen_at(struct grid *grid, struct box box, int row)
{
	int x = clamp(box.x, grid->width), y = box.y + row;

	if (row < 0 || row >= box.height || y < 0 || y >= grid->height)
		return (struct pen){ .grid = grid };
	return (struct pen){ grid, x, y, x + clamp(box.width, grid->width - x) };
}

struct pen pen_take(struct pen *pen, int width)
{
	struct pen part = *pen;

	pen->x += clamp(width, pen_room(pen));
	part.end = pen->x;
	return part;
}

struct pen pen_take_right(struct pen *pen, int width)
{
	struct pen part = *pen;

	pen->end -= clamp(width, pen_room(pen));
	part.x = pen->end;
	return part;
}

static void put_cell(struct pen *pen, enum style style, u32 code)
{
	struct cell *cell = grid_cell(pen->grid, pen->x, pen->y);

	/* Half of a wide character cannot stay. */
	if (code && !cell->code && pen->x)
		cell[-1].code = ' ';
	if (++pen->x < pen->grid->width && !cell[1].code)
		cell[1].code = ' ';
	*cell = (struct cell){ .code = code, .style = style };
}

static void put_glyph(struct pen *pen, enum style style, u32 code, int width)
{
	bool replaced = pen->grid->ascii && code > 0x7f;

	if (width > pen_room(pen))
		return;
	if (!width) {
		if (!replaced && pen->x && grid_cell(pen->grid, pen->x - 1, pen->y)->code)
			grid_cell(pen->grid, pen->x - 1, pen->y)->combining = code;
		return;
	}
	put_cell(pen, style, replaced ? stand_in(code) : code);
	if (width == 2)
		put_cell(pen, style, replaced ? '?' : 0);
}

static void put_spelt(struct pen *pen, enum style style, const char *bytes, size_t size)
{
	struct outbuf spelt = { 0 };

	out_text_bytes(&spelt, bytes, size);
	for (size_t i = 0; i < spelt.size; i++)
		put_glyph(pen, style, (u8)spelt.data[i], 1);
	out_release(&spelt);
}

void pen_text(struct pen *pen, enum style style, const char *text)
{
	size_t size = strlen(text);
	bool cut;

	if (pen_room(pen) <= 0)
		return;
	cut = text_width(text) > (size_t)pen_room(pen);
	pen->end -= cut;
	while (size) {
		struct glyph glyph = glyph_at(text, size);

		if (glyph.printable ? glyph.width > pen_room(pen) : !pen_room(pen))
			break;
		if (glyph.printable)
			put_glyph(pen, style, glyph.code, glyph.width);
		else
			put_spelt(pen, style, text, glyph.bytes);
		text += glyph.bytes;
		size -= glyph.bytes;
	}
	pen->end += cut;
	if (cut)
		put_glyph(pen, style, ELLIPSIS, 1);
}

void pen_printf(struct pen *pen, enum style style, const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	text = mem_vprintf(format, arguments);
	va_end(arguments);
	pen_text(pen, style, text);
	free(text);
}

void pen_text_right(struct pen *pen, enum style style, const char *text)
{
	struct pen part = pen_take_right(pen, (int)text_width(text));

	pen_text(&part, style, text);
}

void pen_number(struct pen *pen, int width, enum style style, const char *text)
{
	struct pen part = pen_take(pen, width);

	pen_text_right(&part, style, text);
}

void pen_repeat(struct pen *pen, enum style style, const char *glyph, int count)
{
	u32 code = glyph_at(glyph, strlen(glyph)).code;

	for (count = MIN(count, pen_room(pen)); count > 0; count--)
		put_glyph(pen, style, code, 1);
}

void pen_restyle(struct pen pen, enum style style)
{
	for (; pen.x < pen.end; pen.x++) {
		struct cell *cell = grid_cell(pen.grid, pen.x, pen.y);

		if (cell->style != STYLE_MATCH)
			cell->style = style;
	}
}

void pen_bar(struct pen *pen, int width, double solid, double shaded)
{
	struct pen bar = pen_take(pen, width);
	int halves = (int)(solid * width * 2 + 0.5), start = bar.x;

	pen_repeat(&bar, STYLE_ACCENT, "━", halves / 2);
	pen_repeat(&bar, STYLE_ACCENT, "╸", halves % 2);
	pen_repeat(&bar, STYLE_DIM, "─", (int)(shaded * width + 0.5) - (bar.x - start));
}

const char *column_glyph(int eighths)
{
	static const char *const glyphs[] = { " ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };

	return glyphs[clamp(eighths, 8)];
}

struct box grid_frame(struct grid *grid, struct box box, const char *title)
{
	for (int row = 0; row < box.height; row++) {
		bool first = !row, last = row == box.height - 1;
		struct pen pen = pen_at(grid, box, row), right = pen_take_right(&pen, 1);

		pen_text(&pen, STYLE_ACCENT, first ? "┌" : !last ? "│" : grid->ascii ? "+" : "└");
		if (first)
			pen_printf(&pen, STYLE_STRONG, " %s ", title);
		pen_repeat(&pen, STYLE_ACCENT, first || last ? "─" : " ", box.width);
		pen_text(&right, STYLE_ACCENT, first ? "┐" : last ? "┘" : "│");
	}
	return (struct box){ box.x + 2, box.y + 1, MAX(box.width - 4, 0), MAX(box.height - 2, 0) };
}

size_t wrap_length(const char *text, int width)
{
	size_t size = strcspn(text, "\n"), at = 0, after_blank = 0;

	while (at < size) {
		struct glyph glyph = glyph_at(text + at, size - at);

		if (text[at] == ' ')
			after_blank = at + 1;
		width -= glyph.printable ? glyph.width : (int)strlen("\\xNN") * glyph.bytes;
		if (width < 0)
			return after_blank ?: at ?: glyph.bytes;
		at += glyph.bytes;
	}
	return size + (text[size] == '\n');
}

int grid_paragraph(struct grid *grid, struct box box, enum style style, const char *text)
{
	int row = 0;

	for (size_t length; *text; text += length, row++) {
		struct pen pen;

		length = wrap_length(text, box.width);
		if (!grid)
			continue;
		pen = pen_at(grid, box, row);
		pen_printf(&pen, style, "%.*s", (int)length - !!strchr(" \n", text[length - 1]),
			   text);
	}
	return row;
}
