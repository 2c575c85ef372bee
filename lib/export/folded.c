/* Writes folded stacks. */
#include "tpprof/export/folded.h"

#include "tpprof/base/escape.h"
#include "tpprof/profile/named_stacks.h"

static int by_weight(const void *left, const void *right)
{
	const struct amount *a = *(const void *const *)left, *b = *(const void *const *)right;

	return COMPARE(b->weights[SIDE_NEW], a->weights[SIDE_NEW]) ?: COMPARE(a, b);
}

void folded_write(const struct slice *slice, const struct key_list *keys, struct outbuf *out)
{
	AUTO(named_stacks_release) struct named_stacks stacks = { 0 };
	AUTO_FREE VEC(const struct amount *) lines = { 0 };

	named_stacks_add(&stacks, slice, SIDE_NEW, &(struct stack_shape){ *keys, .folded = true },
			 NULL);
	vec_for_each(amount, &stacks.amounts)
		if (amount->weights[SIDE_NEW])
			vec_push(&lines, amount);
	vec_sort(&lines, by_weight);
	vec_for_each(line, &lines) {
		struct id_list names = named_stack(&stacks, (u32)(*line - stacks.amounts.items));

		for (u32 i = 0; i < names.count; i++) {
			const char *name = stacks.names.items[names.ids[i]].text;

			out_text(out, *name ? name : "[unnamed]");
			out_char(out, i + 1 < names.count ? ';' : ' ');
		}
		out_u64(out, (*line)->weights[SIDE_NEW]);
		out_char(out, '\n');
	}
}
