/* The parts of the browser that need no recording: the grid, names, charts and shortlists. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "tpprof/profile/shortlist.h"
#include "ui/tui/actions.h"
#include "ui/tui/chart.h"
#include "ui/tui/labels.h"
#include "ui/tui/shorten.h"

static struct box open_grid(struct grid *grid, int width, int height)
{
	grid->width = width;
	grid->height = height;
	grid_clear(grid);
	return (struct box){ 0, 0, width, height };
}

static void assert_row(const struct grid *grid, int y, const char *expected)
{
	struct outbuf row = { 0 };

	grid_write_row(grid, y, &row);
	assert_string_equal(out_cstr(&row), expected);
	out_release(&row);
}

static void assert_drawn(const char *text, int width, bool ascii, const char *expected)
{
	struct grid grid = { .ascii = ascii };
	struct pen pen = pen_at(&grid, open_grid(&grid, width, 1), 0);

	pen_text(&pen, STYLE_PLAIN, text);
	assert_row(&grid, 0, expected);
	grid_release(&grid);
}

static void text_is_cut_by_columns(void **state UNUSED)
{
	assert_drawn("abcde", 5, false, "abcde");
	assert_drawn("abcdef", 5, false, "abcd…");
	assert_drawn("漢字漢", 6, false, "漢字漢");
	assert_drawn("漢字漢", 4, false, "漢…");
	assert_drawn("e\u0301x", 2, false, "e\u0301x");
	assert_drawn("a漢b▸cdefg", 7, true, "a??b+c~");
}

static void control_characters_are_spelt_out(void **state UNUSED)
{
	assert_drawn("\033[2J\n\xff", 20, false, "\\x1b[2J\\n\\xff");
}

static void half_a_wide_character_does_not_stay(void **state UNUSED)
{
	struct grid grid = { 0 };
	struct box box = open_grid(&grid, 6, 1);
	struct pen pen = pen_at(&grid, box, 0);

	pen_text(&pen, STYLE_PLAIN, "漢字漢");
	pen = pen_at(&grid, box, 0);
	pen_take(&pen, 1);
	pen_text(&pen, STYLE_PLAIN, "ab");
	assert_row(&grid, 0, " ab 漢");
	grid_release(&grid);
}

static void assert_shortened(const char *name, int width, const char *expected)
{
	struct outbuf out = { 0 };

	shorten_name(name, width, &out);
	assert_string_equal(out_cstr(&out), expected);
	out_release(&out);
}

static void names_lose_arguments_before_scopes(void **state UNUSED)
{
	const char *name = "std::vector<std::pair<int, long>, std::allocator<int> >::push_back";

	assert_shortened(name, 80, name);
	assert_shortened(name, 58, "std::vector<std::pair<…>, std::allocator<…> >::push_back");
	assert_shortened(name, 30, "std::vector<…>::push_back");
	assert_shortened(name, 23, "…::vector<…>::push_back");
	assert_shortened(name, 12, "…::push_back");
	assert_shortened(name, 5, "push_back");
	assert_shortened("stream<char, traits>::operator<<", 22, "stream<…>::operator<<");
	assert_shortened("github.com/org/project/pkg.Run", 12, "…/pkg.Run");
}

static void small_numbers_do_not_vanish(void **state UNUSED)
{
	assert_string_equal(share_text(1, 1000000).text, "<0.1%");
	assert_string_equal(share_text(0, 0).text, "0.0%");
	assert_string_equal(count_text(12345, 6).text, "12,345");
	assert_string_equal(count_text(12345, 4).text, "12k");
	assert_string_equal(count_text(999999, 4).text, "1.0M");
}

static void a_chart_shows_the_lone_outlier(void **state UNUSED)
{
	struct histogram histogram = { 0 };
	struct grid grid = { 0 };

	for (int i = 0; i < 1000; i++)
		histogram_add(&histogram, 1100);
	histogram_add(&histogram, 5000);
	draw_chart(&grid, open_grid(&grid, 24, 4), &histogram);
	assert_row(&grid, 0, "1,000");
	assert_row(&grid, 1, "███████         1");
	assert_row(&grid, 2, "███████         ▁▁▁▁▁▁▁");
	assert_row(&grid, 3, "▏1us    ▏2us    ▏4us");
	histogram_release(&histogram);
	grid_release(&grid);
}

static void a_shortlist_keeps_the_best_with_their_payloads(void **state UNUSED)
{
	enum {
		OFFERED = 1009,
		KEPT = 10
	};

	for (int highest = 0; highest < 2; highest++) {
		struct shortlist list = { .limit = KEPT, .highest = highest };

		for (u64 i = 0; i < OFFERED; i++) {
			u64 serial = i * 389 % OFFERED;
			struct sample sample = { .start.raw = { (u8 *)&serial, sizeof(serial) } };

			shortlist_offer(&list, &sample, (struct rank){ 0, serial });
		}
		shortlist_settle(&list);
		assert_int_equal(list.count, KEPT);
		for (u64 i = 0; i < KEPT; i++)
			assert_int_equal(load_u64(list.slots.items[i].sample.start.raw.data),
					 highest ? OFFERED - 1 - i : i);
		shortlist_release(&list);
	}
}

static void no_key_has_two_meanings(void **state UNUSED)
{
	for (enum action action = ACTION_UP; action < ACTION_COUNT; action++) {
		assert_true(bindings[action].help || bindings[action - 1].help);
		for (size_t i = 0; i < ARRAY_SIZE(bindings[action].keys); i++)
			if (bindings[action].keys[i])
				assert_int_equal(action_of_key(bindings[action].keys[i]), action);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(text_is_cut_by_columns),
		cmocka_unit_test(control_characters_are_spelt_out),
		cmocka_unit_test(half_a_wide_character_does_not_stay),
		cmocka_unit_test(names_lose_arguments_before_scopes),
		cmocka_unit_test(small_numbers_do_not_vanish),
		cmocka_unit_test(a_chart_shows_the_lone_outlier),
		cmocka_unit_test(a_shortlist_keeps_the_best_with_their_payloads),
		cmocka_unit_test(no_key_has_two_meanings),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
