/* Draws a flame graph. flame.js knows the same row height, box markup and table layout. */
#include "flame.h"

#include "assets.h"
#include "flame_tree.h"
#include "tpprof/base/escape.h"
#include "tpprof/render/wording.h"

#define ROW_HEIGHT 19
#define LINE_HEIGHT 20
#define TITLE_HEIGHT 34
#define TOOLBAR_HEIGHT 38
#define MARGIN 12
#define DRAWN_PERCENT_MIN 0.2 /* narrower boxes are left to the script */
#define LABELLED_PERCENT_MIN 1.5
#define SHADES 4

static const struct {
	const char *style, *legend;
} kinds[NAME_KINDS] = {
	[NAME_KEY] = { "key", NULL },
	[NAME_USER] = { "user", "user code" },
	[NAME_KERNEL] = { "kernel", "kernel" },
	[NAME_UNKNOWN] = { "unknown", "no name" },
	[NAME_WAIT] = { "wait", "off CPU" },
	[NAME_CALL] = { "call", "syscall" },
	[NAME_FAILURE] = { "failure", "failed syscall" },
};

struct drawing {
	const struct flame *flame;
	struct flame_tree tree;
	struct outbuf *out;
	u64 width; /* of the root */
	u32 y;
};

static struct stack_name name_of(const struct drawing *drawing, const struct flame_box *box)
{
	if (box->name == BOX_ROOT)
		return (struct stack_name){ "all", "", NAME_KEY };
	if (box->name == BOX_LEFT_OUT)
		return (struct stack_name){ "[left out: too narrow]", "", NAME_UNKNOWN };
	return drawing->flame->stacks->names.items[box->name];
}

/* From 0 for no change worth a colour, to SHADES for what has doubled, halved, come or gone. */
static unsigned degree_of_change(const struct amount *amount)
{
	static const double steps[SHADES] = { 2, 10, 25, 50 };
	double change = percent_of(amount_distance(amount),
				   MAX(amount->weights[SIDE_OLD], amount->weights[SIDE_NEW]));
	unsigned degree = 0;

	while (degree < SHADES && change >= steps[degree])
		degree++;
	return degree;
}

/* A function keeps its shade from one graph to the next. */
static unsigned shade_of(const char *name)
{
	unsigned hash = 0;

	while (*name)
		hash = hash * 37 % 65521 + (u8)*name++;
	return hash % SHADES + 1;
}

static void write_style(const struct drawing *drawing, const struct flame_box *box)
{
	struct stack_name name = name_of(drawing, box);
	unsigned degree = degree_of_change(&box->amount);

	if (!drawing->flame->differential)
		out_printf(drawing->out, "%s s%u", kinds[name.kind].style, shade_of(name.text));
	else if (degree)
		out_printf(drawing->out, "%s s%u", amount_grew(&box->amount) ? "grew" : "shrank",
			   degree);
	else
		out_str(drawing->out, "same");
}

static bool is_drawn(const struct drawing *drawing, const struct flame_box *box)
{
	return percent_of(width_of(&box->amount), drawing->width) >= DRAWN_PERCENT_MIN;
}

/* An inner <svg> clips its text, and percentages make the graph as wide as its window. */
static void write_box(const struct drawing *drawing, const struct flame_box *box)
{
	const struct flame *flame = drawing->flame;
	double share = percent_of(width_of(&box->amount), drawing->width);
	const char *name = name_of(drawing, box).text;
	AUTO(out_release) struct outbuf change = { 0 };
	struct outbuf *out = drawing->out;

	out_printf(out, "<svg x=\"%.3f%%\" y=\"%u\" width=\"%.3f%%\" height=\"%u\" class=\"",
		   percent_of(box->start, drawing->width), box->depth * ROW_HEIGHT, share,
		   ROW_HEIGHT);
	write_style(drawing, box);
	out_element(out, "\"><title>", name, "");
	if (flame->differential) {
		describe_change(&change, flame->weight_kind, &box->amount);
		out_element(out, ": ", out_cstr(&change), "");
	} else {
		out_printf(out, " (%s, %.2f%%)",
			   format_weight(flame->weight_kind, width_of(&box->amount)).text, share);
	}
	out_str(out, "</title><rect width=\"100%\" height=\"100%\" rx=\"3\"/>");
	if (share >= LABELLED_PERCENT_MIN)
		out_element(out, "<text x=\"5\" y=\"13.5\">", name, "</text>");
	out_str(out, "</svg>\n");
}

/* A line a name and a line a box, with tabs between columns: escaped text holds neither. */
static void write_tables(const struct drawing *drawing)
{
	struct outbuf *out = drawing->out;
	AUTO(map_release) struct map lines = { 0 };

	out_str(out, "<metadata class=\"names\">");
	vec_for_each(box, &drawing->tree.boxes) {
		struct map_slot *line = map_insert(&lines, box->name);

		if (line->number)
			continue;
		line->number = lines.count;
		out_element(out, "", name_of(drawing, box).text, "\t");
		out_element(out, "", name_of(drawing, box).dso, "\n");
	}
	out_str(out, "</metadata>\n<metadata class=\"boxes\">");
	vec_for_each(box, &drawing->tree.boxes) {
		const struct amount *amount = &box->amount;

		write_style(drawing, box);
		out_printf(out, "\t%llu\t%u\t%llu\t%llu", map_insert(&lines, box->name)->number - 1,
			   box->depth, amount->weights[SIDE_NEW], amount->counts[SIDE_NEW]);
		if (drawing->flame->differential)
			out_printf(out, "\t%llu\t%llu", amount->weights[SIDE_OLD],
				   amount->counts[SIDE_OLD]);
		out_char(out, '\n');
	}
	out_str(out, "</metadata>\n");
}

static void write_line(struct drawing *drawing, const char *style, u32 height, const char *text)
{
	drawing->y += height;
	out_printf(drawing->out, "<text class=\"%s\" x=\"1%%\" y=\"%u\">", style, drawing->y - 5);
	out_markup(drawing->out, text);
	out_str(drawing->out, "</text>\n");
}

static void write_swatch(struct outbuf *out, const char *style, unsigned shade, const char *meaning)
{
	out_printf(out, "<tspan class=\"swatch %s s%u\">&#9632; </tspan>%s&#8195;", style, shade,
		   meaning);
}

static void write_legend(struct drawing *drawing)
{
	struct outbuf *out = drawing->out;
	bool used[NAME_KINDS] = { 0 };

	drawing->y += LINE_HEIGHT;
	out_printf(out, "<text class=\"note\" x=\"1%%\" y=\"%u\">", drawing->y - 5);
	if (drawing->flame->differential) {
		write_swatch(out, "grew", SHADES, "doubled or new");
		write_swatch(out, "grew", 2, "grew");
		write_swatch(out, "same", 1, "within 2%");
		write_swatch(out, "shrank", 2, "shrank");
		write_swatch(out, "shrank", SHADES, "halved or gone");
		out_str(out, "Width is old plus new.");
	} else {
		vec_for_each(box, &drawing->tree.boxes)
			used[name_of(drawing, box).kind] = true;
		for (enum name_kind kind = 0; kind < NAME_KINDS; kind++)
			if (used[kind] && kinds[kind].legend)
				write_swatch(out, kinds[kind].style, 2, kinds[kind].legend);
	}
	out_str(out, "</text>\n");
}

static void write_omission(struct drawing *drawing)
{
	const struct flame *flame = drawing->flame;
	AUTO_FREE char *text =
		mem_printf("to stay within %s frames, those under %s are left out: the tips "
			   "of %.3g%% of %s; --limit keeps more",
			   format_count(flame->boxes_max).text,
			   format_weight(flame->weight_kind, drawing->tree.narrowest).text,
			   percent_of(drawing->tree.left_out, drawing->width), flame->event->name);

	notices_add(flame->notices, "%s", text);
	text[0] = 'T';
	write_line(drawing, "warning", LINE_HEIGHT, text);
}

static void write_heading(struct drawing *drawing)
{
	const struct flame *flame = drawing->flame;

	if (flame->title) {
		write_line(drawing, "title", TITLE_HEIGHT, flame->title);
		write_line(drawing, "note", LINE_HEIGHT, flame->subtitle);
		vec_for_each(warning, flame->warnings)
			write_line(drawing, "warning", LINE_HEIGHT, *warning);
	}
	if (drawing->tree.left_out)
		write_omission(drawing);
	if (drawing->width)
		write_legend(drawing);
	else
		write_line(drawing, "warning", LINE_HEIGHT, "Nothing here has any weight.");
}

void flame_write(const struct flame *flame, struct outbuf *out)
{
	AUTO(out_release) struct outbuf heading = { 0 };
	struct drawing drawing = { .flame = flame, .out = &heading };
	u32 top, rows = 0;

	flame_tree_build(&drawing.tree, flame->stacks, flame->boxes_max);
	drawing.width = width_of(&drawing.tree.boxes.items[0].amount);
	vec_for_each(box, &drawing.tree.boxes)
		if (is_drawn(&drawing, box))
			rows = MAX(rows, box->depth + 1);
	write_heading(&drawing);
	top = drawing.y + TOOLBAR_HEIGHT;
	drawing.out = out;

	out_printf(out,
		   "<svg xmlns=\"http://www.w3.org/2000/svg\" class=\"flame\" width=\"100%%\" "
		   "height=\"%u\" data-unit=\"%s\" data-noun=\"%s\">\n",
		   top + rows * ROW_HEIGHT + MARGIN, flame->weight_kind == WEIGHT_TIME ? "ns" : "",
		   event_noun(flame->event, 0));
	if (flame->title) {
		out_element(out, "<title>", flame->title, "");
		out_printf(out, "</title>\n<style><![CDATA[\n%s]]></style>\n", flame_css);
	}
	out_str(out, "<rect class=\"paper\" width=\"100%\" height=\"100%\"/>\n");
	out_bytes(out, heading.data, heading.size);
	out_printf(out, "<svg class=\"graph\" x=\"1%%\" y=\"%u\" width=\"98%%\">\n", top);
	vec_for_each(box, &drawing.tree.boxes)
		if (is_drawn(&drawing, box))
			write_box(&drawing, box);
	out_str(out, "</svg>\n");
	write_tables(&drawing);
	if (flame->title)
		out_printf(out, "<script><![CDATA[\n%s]]></script>\n", flame_js);
	out_str(out, "</svg>\n");
	vec_release(&drawing.tree.boxes);
}
