/* Lists of CPUs, in the kernel's notation. */
#include <unistd.h>

#include "state.h"
#include "tpprof/base/units.h"

static struct error *parse_range(char *text, u64 *first, u64 *last)
{
	char *dash = strchr(text, '-');
	struct error *error;

	if (dash)
		*dash = '\0';
	error = parse_u64(text, first) ?: parse_u64(dash ? dash + 1 : text, last);
	if (dash)
		*dash = '-';
	if (error || *first > *last) {
		error_free(error);
		return error_remedy(error_usage("'%s' is neither a CPU nor a range of them", text),
				    "write a list such as 0,2,4-7");
	}
	if (*last > CPU_NUMBER_MAX)
		return error_usage("CPU %llu is beyond the limit of %d", *last, CPU_NUMBER_MAX);
	return NULL;
}

struct error *cpu_list_parse(struct cpu_list *cpus, const char *text)
{
	VEC(u8) present = { 0 };
	struct words ranges = { 0 };
	struct error *error = NULL;

	words_split(&ranges, text, ",");
	if (!ranges.count)
		error = error_usage("the list of CPUs is empty");
	vec_resize(&present, cpus->count ? (size_t)vec_last(cpus) + 1 : 0);
	vec_for_each(cpu, cpus)
		present.items[*cpu] = true;
	for (size_t i = 0; !error && i < ranges.count; i++) {
		u64 first = 0, last = 0;

		error = parse_range(ranges.items[i], &first, &last);
		if (error)
			break;
		vec_resize(&present, MAX(present.count, last + 1));
		memset(present.items + first, true, last - first + 1);
	}
	if (!error)
		cpus->count = 0;
	for (size_t cpu = 0; !error && cpu < present.count; cpu++)
		if (present.items[cpu])
			vec_push(cpus, (int)cpu);
	vec_release(&present);
	words_release(&ranges);
	return error;
}

static int compare_cpus(const void *a, const void *b)
{
	return COMPARE(*(const int *)a, *(const int *)b);
}

bool cpu_list_has(const struct cpu_list *cpus, int cpu)
{
	return cpus->count && bsearch(&cpu, cpus->items, cpus->count, sizeof(cpu), compare_cpus);
}

char *cpu_list_format(const struct cpu_list *cpus)
{
	struct outbuf out = { 0 };

	for (size_t first = 0, last; first < cpus->count; first = last + 1) {
		last = first;
		while (last + 1 < cpus->count && cpus->items[last + 1] == cpus->items[last] + 1)
			last++;
		out_printf(&out, "%s%d", first ? "," : "", cpus->items[first]);
		if (last > first)
			out_printf(&out, "-%d", cpus->items[last]);
	}
	return out_detach(&out);
}

static void read_cpus(const struct kernel *kernel, const char *which, int sysconf_name,
		      struct cpu_list *cpus)
{
	char *text = read_attribute("%s/devices/system/cpu/%s", kernel->sysfs, which);

	text = text ?: read_attribute("/sys/devices/system/cpu/%s", which);
	text = text ?: mem_printf("0-%ld", sysconf(sysconf_name) - 1);
	error_free(cpu_list_parse(cpus, text));
	free(text);
}

void cpus_online(const struct kernel *kernel, struct cpu_list *cpus)
{
	read_cpus(kernel, "online", _SC_NPROCESSORS_ONLN, cpus);
}

void cpus_possible(const struct kernel *kernel, struct cpu_list *cpus)
{
	read_cpus(kernel, "possible", _SC_NPROCESSORS_CONF, cpus);
}
