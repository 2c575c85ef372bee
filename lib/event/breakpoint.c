/* mem:ADDRESS[/LENGTH][:ACCESS] */
#include <ctype.h>
#include <linux/hw_breakpoint.h>

#include "parser.h"
#include "tpprof/base/units.h"

#define BREAKPOINT_SYNTAX "write mem:ADDRESS[/LENGTH][:ACCESS], such as mem:0x404028/8:w"

/* 0 unless @text is made of r, w and x. */
static u32 access_bits(const char *text)
{
	static const char letters[] = "rwx";
	static const u32 bits[] = { HW_BREAKPOINT_R, HW_BREAKPOINT_W, HW_BREAKPOINT_X };
	u32 access = 0;

	for (; *text; text++) {
		const char *letter = strchr(letters, tolower((u8)*text));

		if (!letter)
			return 0;
		access |= bits[letter - letters];
	}
	return access;
}

static struct error *parse_place(const char *text, struct perf_event_attr *attr)
{
	const char *slash = strchrnul(text, '/');
	char *address = mem_strndup(text, (size_t)(slash - text));
	struct error *error = parse_u64(address, &attr->bp_addr);

	free(address);
	attr->bp_len = attr->bp_type == HW_BREAKPOINT_X ? sizeof(long) : HW_BREAKPOINT_LEN_4;
	if (!error && *slash)
		error = parse_u64(slash + 1, &attr->bp_len);
	if (!error && (!attr->bp_len || attr->bp_len > HW_BREAKPOINT_LEN_8))
		error = error_usage("a breakpoint covers 1 to 8 bytes, not %llu", attr->bp_len);
	return error;
}

struct error *add_breakpoint(struct event_list *list, struct event_text *text)
{
	struct words *head = &text->head;
	u32 access = head->count > 2 ? access_bits(head->items[2]) : 0;
	size_t used = access ? 2 : 1;
	struct event_spec *spec;
	struct error *error;

	if (head->count < 2)
		return error_remedy(error_usage("the address is missing"), BREAKPOINT_SYNTAX);
	if (!access && head->count > 2 && !is_modifier_list(head->items[2]))
		return error_remedy(
			error_usage("the access '%s' is not made of r, w and x", head->items[2]),
			BREAKPOINT_SYNTAX);
	if (access & HW_BREAKPOINT_X && access != HW_BREAKPOINT_X)
		return error_remedy(error_usage("one breakpoint cannot watch both code and data"),
				    "use one with :x and another with :rw");
	spec = event_list_add(list,
			      mem_printf("mem:%s%s%s", head->items[1], access ? ":" : "",
					 access ? head->items[2] : ""),
			      PERF_TYPE_BREAKPOINT, 0);
	spec->attr.bp_type = access ?: HW_BREAKPOINT_RW;
	error = error_remedy(parse_place(head->items[1], &spec->attr), BREAKPOINT_SYNTAX);

	for (size_t i = 1; i <= used; i++)
		free(head->items[i]);
	head->count -= used;
	memmove(head->items + 1, head->items + 1 + used, (head->count - 1) * sizeof(char *));
	return error;
}
