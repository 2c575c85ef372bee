/* Panels of text: the keys, the quality account, and the output of top's command. */
#include <limits.h>

#include "tpprof/render/wording.h"
#include "ui/tui/commands.h"
#include "ui/tui/labels.h"
#include "ui/tui/live.h"

#define HELP_COLUMN_WIDTH 40
#define HELP_KEYS_WIDTH 13
#define PARAGRAPH_WIDTH_MAX 100

/* A page is written from top to bottom at each drawing, and what is off the screen has no room. */
struct sheet {
	const struct browser *browser;
	struct grid *grid;
	struct box box;
	int row; /* negative above the screen */
};

struct page {
	struct view view;
	enum action action; /* that opens it, and closes it again */
	const char *title;
	void (*write)(struct sheet *sheet);
	int top, length;
	bool at_end; /* it stays there as it grows */
};

static struct pen next_line(struct sheet *sheet, int indent)
{
	struct pen pen = pen_at(sheet->grid, sheet->box, sheet->row++);

	pen_take(&pen, indent);
	return pen;
}

static void write_paragraph(struct sheet *sheet, int indent, enum style style, const char *text)
{
	int width = MIN(sheet->box.width, PARAGRAPH_WIDTH_MAX) - indent;

	for (size_t length; *text; text += length) {
		struct pen pen = next_line(sheet, indent);

		length = wrap_length(text, width);
		if (pen_room(&pen))
			pen_printf(&pen, style, "%.*s",
				   (int)length - !!strchr(" \n", text[length - 1]), text);
	}
}

static void write_help(struct sheet *sheet)
{
	const struct box box = sheet->box;
	enum action end = sheet->browser->options.live ? ACTION_COUNT : ACTION_PAUSE;
	int columns = MAX(MIN(box.width / HELP_COLUMN_WIDTH, 2), 1), first = sheet->row,
	    last = first;

	sheet->box.width = columns > 1 ? MIN(box.width / 2, 3 * HELP_COLUMN_WIDTH / 2) : box.width;
	for (enum action action = ACTION_UP; action < end; action++) {
		const struct binding *binding = &bindings[action];
		struct pen pen, keys;

		if (!binding->help)
			continue;
		if (action == ACTION_ZOOM && columns > 1) {
			sheet->box.x += sheet->box.width;
			sheet->row = first;
		}
		if (binding->section) {
			sheet->row += sheet->row > first;
			write_paragraph(sheet, 1, STYLE_STRONG, binding->section);
		}
		pen = next_line(sheet, 1);
		keys = pen_take(&pen, HELP_KEYS_WIDTH);
		pen_text(&keys, STYLE_ACCENT, binding->keys_text);
		pen_text(&pen, STYLE_PLAIN, binding->help);
		last = MAX(last, sheet->row);
	}
	sheet->row = last;
}

static void write_finding(struct sheet *sheet, const struct finding *finding)
{
	struct pen pen;

	sheet->row++;
	pen = next_line(sheet, 1);
	pen_text(&pen, finding->serious ? STYLE_HOT : STYLE_STRONG, finding_title(finding).text);
	write_paragraph(sheet, 3, STYLE_PLAIN, finding->reason);
	if (finding->remedy)
		write_paragraph(sheet, 3, STYLE_ACCENT, finding->remedy);
}

static void write_quality(struct sheet *sheet)
{
	static const struct finding partial = {
		.what = "only part was read",
		.reason = "Esc stopped the reading, so all totals are too low",
		.remedy = "open the recording again to see all of it",
		.serious = true,
	};
	const struct browser *browser = sheet->browser;
	const struct notices *notices = browser->options.notices;
	const struct loaded_profile *load = browser_load(browser);
	struct finding findings[FINDINGS_MAX + 3];
	size_t count = quality_findings(&load->quality, findings);
	struct pen pen = next_line(sheet, 1);

	if (load->partial)
		findings[count++] = partial;
	if (browser->options.live && browser->options.live->decay.dropped)
		findings[count++] = decay_finding(&browser->options.live->decay);
	pen_printf(&pen, STYLE_PLAIN, "%s stacks with %s frames were looked at.",
		   format_count(load->quality.stacks).text,
		   format_count(load->quality.frames).text);
	if (!count)
		write_paragraph(sheet, 1, STYLE_WARM,
				"Nothing was lost, cut or left without a name.");
	if (load->quality.unpaired_expected)
		findings[count++] = expected_unpaired_finding(&load->quality);
	for (size_t i = 0; i < count; i++)
		write_finding(sheet, &findings[i]);
	if (notices->lines.count) {
		sheet->row++;
		write_paragraph(sheet, 1, STYLE_STRONG, "Notices");
	}
	vec_for_each(line, &notices->lines) {
		pen = pen_at(sheet->grid, sheet->box, sheet->row);
		pen_text(&pen, STYLE_DIM, " ·");
		write_paragraph(sheet, 3, STYLE_PLAIN, *line);
	}
}

static void write_output(struct sheet *sheet)
{
	struct command_output *output = &sheet->browser->options.live->output;

	if (output->dropped)
		write_paragraph(sheet, 1, STYLE_DIM, "Earlier output was not kept.");
	if (!output->text.size)
		write_paragraph(sheet, 1, STYLE_DIM, "The command has written nothing.");
	write_paragraph(sheet, 1, STYLE_PLAIN, out_cstr(&output->text));
}

static void draw(struct view *view, struct grid *grid, struct box box)
{
	struct page *page = container_of(view, struct page, view);
	struct sheet sheet = { view->browser, grid, { .width = box.width }, 0 };
	struct pen foot;

	page->write(&sheet);
	page->length = sheet.row;
	foot = pen_at(grid, box_take_bottom(&box, page->length > box.height && box.height > 2), 0);
	view->box = box;
	page->top = MAX(MIN(page->at_end ? INT_MAX : page->top, page->length - box.height), 0);
	page->write(&(struct sheet){ view->browser, grid, box, -page->top });
	if (page->top + box.height < page->length)
		pen_text(&foot, STYLE_ACCENT, " ▾ more");
}

static bool act(struct view *view, enum action action)
{
	struct page *page = container_of(view, struct page, view);
	s64 distance = action_distance(action, view->box.height);
	struct browser *browser = view->browser;

	if (distance) {
		page->top = (int)MAX(MIN(page->top + distance, page->length), 0);
		page->at_end = page->top + view->box.height >= page->length;
	} else if (action == page->action || action == ACTION_ZOOM) {
		browser_set_panel(browser, NULL);
	} else if (action < ACTION_PAUSE && action != ACTION_BACK) {
		/* A key that was just looked up does what the page said. */
		browser_set_panel(browser, NULL);
		browser_act(browser, action);
	} else {
		return false;
	}
	return true;
}

static void trail(struct view *view, struct outbuf *out)
{
	out_str(out, container_of(view, struct page, view)->title);
}

static void show_page(struct browser *browser, struct page setup)
{
	static const struct view_ops ops = { .draw = draw, .trail = trail, .act = act };
	struct page *page = mem_dup(&setup, sizeof(setup));

	page->view.ops = &ops;
	browser_set_panel(browser, &page->view);
}

void show_keys(struct browser *browser, enum action action)
{
	show_page(browser, (struct page){ .action = action, "Help", write_help });
}

void show_quality(struct browser *browser, enum action action)
{
	show_page(browser, (struct page){ .action = action, "Data quality", write_quality });
}

void show_output(struct browser *browser, enum action action)
{
	if (browser->options.live && browser->options.live->output.is_captured)
		show_page(
			browser,
			(struct page){ .action = action, "Output", write_output, .at_end = true });
	else
		browser_say(browser, "Only a command that top has started has output to show");
}
