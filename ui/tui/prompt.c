/* A line of text to edit, with help above it. */
#include <ctype.h>

#include "tpprof/base/escape.h"
#include "ui/tui/browser.h"

#define PROMPT_BYTES_MAX 4096
#define NAME_LINES 3

struct prompt {
	struct dialog dialog;
	struct prompt_setup setup;
	struct outbuf text;
	size_t caret;
	bool untouched; /* the text is still the one offered, which typing replaces */
	struct error *error;
};

static bool is_continuation(char byte)
{
	return ((u8)byte & 0xc0) == 0x80;
}

static size_t before(const struct prompt *prompt, size_t at)
{
	while (at && is_continuation(prompt->text.data[--at]))
		;
	return at;
}

static size_t after(const struct prompt *prompt, size_t at)
{
	size_t left = prompt->text.size - at;

	return left ? at + glyph_at(prompt->text.data + at, left).bytes : at;
}

static size_t word_start(const struct prompt *prompt, size_t at)
{
	while (at &&
	       (isalnum((u8)prompt->text.data[at - 1]) || strchr("_.", prompt->text.data[at - 1])))
		at--;
	return at;
}

static void replace(struct prompt *prompt, size_t from, size_t to, const char *text, size_t size)
{
	struct outbuf *line = &prompt->text;

	if (line->size + size > PROMPT_BYTES_MAX + (to - from))
		return;
	out_reserve(line, size);
	memmove(line->data + from + size, line->data + to, line->size - to);
	memcpy(line->data + from, text, size);
	line->size += size - (to - from);
	prompt->caret = from + size;
}

/* Extends the word at the caret as far as the names that begin with it agree. */
static void complete(struct prompt *prompt)
{
	size_t start = word_start(prompt, prompt->caret), typed = prompt->caret - start, common = 0;
	const char *first = NULL;

	vec_for_each(name, &prompt->setup.names) {
		size_t same = 0;

		if (strncmp(*name, out_cstr(&prompt->text) + start, typed) != 0)
			continue;
		if (!first)
			common = strlen(first = *name);
		while (same < common && (*name)[same] == first[same])
			same++;
		common = same;
	}
	if (first)
		replace(prompt, start, prompt->caret, first, common);
}

static void type(struct prompt *prompt, u32 code)
{
	struct outbuf bytes = { 0 };

	/* A comma or a blank carries on from the offered text. */
	if (prompt->untouched && code != ',' && code != ' ')
		prompt->text.size = prompt->caret = 0;
	out_utf8(&bytes, code);
	replace(prompt, prompt->caret, prompt->caret, bytes.data, bytes.size);
	out_release(&bytes);
}

static void edit(struct prompt *prompt, u32 code)
{
	size_t caret = prompt->caret;

	if (code == INPUT_LEFT)
		prompt->caret = before(prompt, caret);
	else if (code == INPUT_RIGHT)
		prompt->caret = after(prompt, caret);
	else if (code == INPUT_HOME || code == INPUT_CONTROL('A'))
		prompt->caret = 0;
	else if (code == INPUT_END || code == INPUT_CONTROL('E'))
		prompt->caret = prompt->text.size;
	else if (code == INPUT_BACKSPACE)
		replace(prompt, before(prompt, caret), caret, "", 0);
	else if (code == INPUT_DELETE)
		replace(prompt, caret, after(prompt, caret), "", 0);
	else if (code == INPUT_CONTROL('U'))
		replace(prompt, 0, caret, "", 0);
	else if (code == INPUT_CONTROL('K'))
		replace(prompt, caret, prompt->text.size, "", 0);
	else if (code == INPUT_CONTROL('W'))
		replace(prompt, word_start(prompt, before(prompt, caret)), caret, "", 0);
	else if (code == INPUT_TAB)
		complete(prompt);
	else if (code >= ' ' && code < INPUT_UP)
		type(prompt, code);
	prompt->untouched = false;
}

static void prompt_input(struct dialog *dialog, struct input input)
{
	struct prompt *prompt = container_of(dialog, struct prompt, dialog);

	if (action_of_key(input.code) == ACTION_ZOOM) {
		error_free(prompt->error);
		prompt->error = prompt->setup.accept(dialog->browser, out_cstr(&prompt->text));
		if (!prompt->error)
			browser_set_dialog(dialog->browser, NULL);
	} else if (input.code == INPUT_ESCAPE) {
		browser_set_dialog(dialog->browser, NULL);
	} else {
		edit(prompt, input.code);
	}
}

/* The names that go on from the word at the caret, as many as fit. For the caller to free. */
static char *list_names(const struct prompt *prompt, int width)
{
	size_t start = word_start(prompt, prompt->caret);
	size_t typed = prompt->untouched ? 0 : prompt->caret - start;
	/* Each line may end short by a name. */
	int room = NAME_LINES * width * 7 / 8;
	struct outbuf list = { 0 };

	vec_for_each(name, &prompt->setup.names) {
		if (strncmp(*name, prompt->text.data + start, typed) != 0)
			continue;
		if ((int)(list.size + strlen(*name)) > room) {
			out_str(&list, "…");
			break;
		}
		out_printf(&list, "%s ", *name);
	}
	return out_detach(&list);
}

static void draw_help(const struct prompt *prompt, struct grid *grid, struct box body)
{
	const struct error *error = prompt->error;
	struct box inside = { .width = body.width - 4 };
	char *list = list_names(prompt, inside.width);
	const struct {
		enum style style;
		const char *text;
	} parts[] = {
		{ STYLE_ERROR, error ? error->cause : "" },
		{ STYLE_PLAIN, error ? error->remedy ?: "" : prompt->setup.help },
		{ STYLE_ACCENT, list },
	};
	int height = 2;

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		height += grid_paragraph(NULL, inside, parts[i].style, parts[i].text);
	inside = grid_frame(grid, box_take_bottom(&body, height), prompt->setup.label);
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		box_take_top(&inside, grid_paragraph(grid, inside, parts[i].style, parts[i].text));
	free(list);
}

static void prompt_draw(struct dialog *dialog, struct grid *grid, struct box body,
			struct pen footer)
{
	struct prompt *prompt = container_of(dialog, struct prompt, dialog);
	enum style style = prompt->untouched ? STYLE_CURSOR : STYLE_PLAIN;
	char *head = mem_strndup(out_cstr(&prompt->text), prompt->caret);
	const char *shown = head;

	if (prompt->setup.help)
		draw_help(prompt, grid, body);
	pen_printf(&footer, STYLE_STRONG, " %s: ", prompt->setup.label);
	for (int excess = (int)text_width(head) + 2 - pen_room(&footer); excess > 0 && *shown;) {
		struct glyph glyph = glyph_at(shown, strlen(shown));

		shown += glyph.bytes;
		excess -= glyph.width;
	}
	pen_text(&footer, style, shown);
	grid->has_caret = pen_room(&footer) > 0;
	grid->caret_x = footer.x;
	grid->caret_y = footer.y;
	pen_text(&footer, style, out_cstr(&prompt->text) + prompt->caret);
	free(head);
}

static void prompt_free(struct dialog *dialog)
{
	struct prompt *prompt = container_of(dialog, struct prompt, dialog);

	words_release(&prompt->setup.names);
	out_release(&prompt->text);
	error_free(prompt->error);
	free(prompt);
}

void prompt_open(struct browser *browser, const struct prompt_setup *setup)
{
	struct prompt *prompt = mem_new(struct prompt);

	prompt->dialog = (struct dialog){ browser, prompt_input, prompt_draw, prompt_free };
	prompt->setup = *setup;
	out_reserve(&prompt->text, 1);
	out_str(&prompt->text, setup->text ?: "");
	prompt->caret = prompt->text.size;
	prompt->untouched = prompt->caret;
	browser_set_dialog(browser, &prompt->dialog);
}
