/* Histograms, timelines, rows and trees against plain counting, on random input. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "lib/profile/timeline.h"
#include "tests/unit/dice.h"
#include "tests/unit/story.h"
#include "tpprof/profile/rows.h"

#define VALUES 2000
#define STACKS 500
#define DEPTH_MAX 8
#define FUNCTIONS 4

static int compare_values(const void *a, const void *b)
{
	return COMPARE(*(const u64 *)a, *(const u64 *)b);
}

static void test_percentiles_keep_their_precision(UNUSED void **state)
{
	struct dice dice = { 1 };

	for (size_t count = 1; count <= VALUES; count += count / 2 + 1) {
		struct histogram parts[3] = { 0 }, whole = { 0 };
		u64 values[VALUES], octaves[65], in_octaves = 0;

		for (size_t i = 0; i < count; i++) {
			values[i] = i && roll_below(&dice, 2) ? values[0] : roll_any_size(&dice);
			histogram_add(&parts[roll_below(&dice, 3)], values[i]);
		}
		for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
			histogram_merge(&whole, &parts[i]);
			histogram_release(&parts[i]);
		}
		qsort(values, count, sizeof(u64), compare_values);
		for (unsigned percent = 1; percent <= 100; percent++) {
			u64 truth = values[(count * percent + 99) / 100 - 1];
			u64 found = histogram_percentile(&whole, percent);

			assert_true(MAX(truth, found) - MIN(truth, found) <= truth / 64);
		}
		memcpy(octaves, histogram_octaves(&whole).counts, sizeof(octaves));
		for (size_t i = 0; i < ARRAY_SIZE(octaves); i++)
			in_octaves += octaves[i];
		assert_int_equal(in_octaves, count);
		histogram_release(&whole);
	}
}

static void test_timeline_keeps_each_item_in_its_bin(UNUSED void **state)
{
	struct timeline *timeline = mem_new(struct timeline);
	u64 times[VALUES], expected[TIMELINE_BINS] = { 0 };
	struct dice dice = { 2 };

	for (u64 i = 0; i < VALUES; i++) {
		times[i] = NSEC_PER_SEC - i * i + roll_below(&dice, 3 * i * i + 1);
		timeline_add(timeline, times[i], (u64[WEIGHT_KINDS]){ 1 });
	}
	assert_in_range(timeline->bins_used, TIMELINE_BINS / 2, TIMELINE_BINS);
	for (size_t i = 0; i < VALUES; i++)
		expected[(times[i] - timeline->start) / timeline->bin_width]++;
	for (size_t i = 0; i < TIMELINE_BINS; i++)
		assert_int_equal(timeline->bins[i][WEIGHT_COUNT], expected[i]);
	free(timeline);
}

/* Stack N is spelt names[N], innermost first, a letter a function, and weighs N + 1. */
struct forest {
	struct story story;
	struct profile *profile;
	struct slice *slice;
	char names[STACKS][DEPTH_MAX + 1];
};

static struct forest *plant(void)
{
	struct forest *forest = mem_new(struct forest);
	struct dice dice = { 3 };
	struct sink *sink;

	story_open(&forest->story, WITH(ISSUE));
	story_load(&forest->story);
	forest->profile = profile_new(forest->story.session, &(struct profile_options){ 0 });
	sink = profile_sink(forest->profile);
	for (u64 i = 0; i < STACKS; i++) {
		struct sample sample = { .type = &sample_type, .comm = "comm", .period = i + 1 };

		for (u64 depth = 1 + roll_below(&dice, DEPTH_MAX); depth-- > 0;) {
			forest->names[i][depth] = (char)('a' + roll_below(&dice, FUNCTIONS));
			sample.stack = stacks_add_label(session_stacks(forest->story.session),
							sample.stack,
							(char[2]){ forest->names[i][depth] });
		}
		sink->sample(sink, &sample);
	}
	forest->slice = slice_new(forest->profile, 0, WEIGHT_PERIOD, NULL);
	return forest;
}

static void fell(struct forest *forest)
{
	slice_free(forest->slice);
	profile_free(forest->profile);
	story_close(&forest->story);
	free(forest);
}

/* Of the stacks that, from the first call of path[0] or else from their leaf, go on as @path. */
static u64 weight_of_path(const struct forest *forest, const char *path, bool anywhere)
{
	u64 weight = 0;

	for (u64 i = 0; i < STACKS; i++) {
		const char *from = anywhere ? strchr(forest->names[i], *path) : forest->names[i];

		weight += from && starts_with(from, path) ? i + 1 : 0;
	}
	return weight;
}

static void check_callers(struct forest *forest, struct tree *tree, struct tree_node *node,
			  char *path, bool anywhere)
{
	u64 sum = node->self;

	path[node->depth] = *stacks_function(forest->slice->stacks, node->function)->name;
	path[node->depth + 1] = '\0';
	assert_int_equal(node->weight, weight_of_path(forest, path, anywhere));
	tree_expand(tree, node);
	for (u32 i = 0; i < node->child_count; i++) {
		assert_true(!i || node->children[i].weight <= node->children[i - 1].weight);
		sum += node->children[i].weight;
		check_callers(forest, tree, &node->children[i], path, anywhere);
	}
	assert_int_equal(sum, node->weight);
}

static void test_rows_and_trees_count_recursion_once(UNUSED void **state)
{
	struct forest *forest = plant();
	struct key_list keys;

	assert_null(key_list_parse(forest->story.session, "comm, SYM", &keys));
	for (int children = 0; children <= 1; children++) {
		struct rows *rows = rows_new(forest->slice, &keys, children);

		assert_int_equal(rows->count, FUNCTIONS);
		vec_for_each(row, rows) {
			struct tree *tree = rows_tree(rows, row, TOWARDS_CALLERS);
			char path[DEPTH_MAX + 2];

			assert_int_equal(row->self,
					 weight_of_path(forest, row->values[1].text, false));
			assert_int_equal(row->total,
					 weight_of_path(forest, row->values[1].text, children));
			check_callers(forest, tree, tree_root(tree), path, children);
			tree_free(tree);
		}
		rows_free(rows);
	}
	fell(forest);
}

static void test_decay_bounds_the_entries_and_counts_the_rest(UNUSED void **state)
{
	struct forest *forest = plant();
	struct session *session = forest->story.session;
	struct query *query;
	u64 dropped;

	assert_null(query_new(session, &forest->story.selection, profile_sink(forest->profile),
			      &query));
	dropped = profile_decay(forest->profile, query, 1, 10);
	slice_free(forest->slice);
	forest->slice = slice_new(forest->profile, 0, WEIGHT_COUNT, NULL);
	assert_int_equal(forest->slice->members.count, 10);
	assert_int_equal(forest->slice->count + dropped, STACKS);
	assert_int_equal(stacks_count(session_stacks(session)), 11);
	assert_int_equal(profile_decay(forest->profile, query, 0, 10), 0);
	assert_int_equal(profile_entry_count(forest->profile), 0);
	query_free(query);
	fell(forest);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_percentiles_keep_their_precision),
		cmocka_unit_test(test_timeline_keeps_each_item_in_its_bin),
		cmocka_unit_test(test_rows_and_trees_count_recursion_once),
		cmocka_unit_test(test_decay_bounds_the_entries_and_counts_the_rest),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
