/* The event and filter parsers: the first line of an input is -e, and each later one a --filter. */
#include "tests/unit/fake_machine.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

static struct fake_machine *machine;

static void remove_machine(void)
{
	fake_machine_free(machine);
}

static void check_list(const struct event_list *list)
{
	for (size_t i = 0; i < list->count; i++) {
		const struct event_spec *spec = &list->items[i];
		bool follows_enter = i && spec[-1].half == PAIR_ENTER;

		if (!spec->name || spec->leader > i ||
		    list->items[spec->leader].leader != spec->leader ||
		    follows_enter != (spec->half == PAIR_EXIT))
			abort();
	}
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	char *text = mem_strndup((const char *)data, size), *rest = text;
	struct error *error;

	if (!machine) {
		machine = fake_machine_new(2);
		atexit(remove_machine);
	}
	error = event_list_parse(&machine->list, strsep(&rest, "\n"));
	if (!error == !machine->list.count)
		abort();
	error_free(error);

	/* So that filters are tried whatever the first line is. */
	if (!machine->list.count)
		error_free(event_list_parse(&machine->list, "syscalls:openat"));
	while (rest)
		error_free(event_list_set_filter(&machine->list, strsep(&rest, "\n")));
	check_list(&machine->list);
	event_list_release(&machine->list);
	free(text);
	return 0;
}
