/* Opening one event in one slot, asking for less where that is all there is. */
#include "tpprof/event/open.h"

#include <errno.h>
#include <sys/ioctl.h>

#include "parser.h"
#include "tpprof/kernel/explain.h"

static int open_most_precise(struct kernel *kernel, struct event_spec *spec,
			     const struct event_place *place)
{
	/* Recent kernels want permission for kernel frames, even of an event that has none. */
	if (spec->attr.exclude_kernel && spec->attr.sample_type & PERF_SAMPLE_CALLCHAIN)
		spec->attr.exclude_callchain_kernel = 1;
	for (;;) {
		int fd = kernel_open(kernel, &spec->attr, place->slot, place->group_fd);

		if ((fd != -EOPNOTSUPP && fd != -EINVAL) || !(spec->given & GIVEN_MAX_PRECISE) ||
		    !spec->attr.precise_ip)
			return fd;
		spec->attr.precise_ip--;
	}
}

/* Other tracepoints fire in kernel mode, so that :u would silently count none of them. */
static bool works_in_user_mode(const struct event_spec *spec)
{
	return !spec->system || !strcmp(spec->system, "syscalls");
}

static int open_user_mode(struct kernel *kernel, struct event_spec *spec,
			  const struct event_place *place, struct notices *notices)
{
	struct perf_event_attr asked = spec->attr;
	int fd;

	spec->attr.exclude_kernel = spec->attr.exclude_hv = 1;
	fd = open_most_precise(kernel, spec, place);
	if (fd < 0) {
		/* A PMU that cannot tell the modes apart: permission is still what is lacking. */
		if (fd == -EINVAL && !open_unsupported(EINVAL, &asked)) {
			spec->attr = asked;
			return -EACCES;
		}
		return fd;
	}
	event_name_modifiers(spec, "u");
	notices_add(
		notices,
		"measuring user mode only (:u), as kernel.perf_event_paranoid is %ld; to include "
		"the kernel, use sudo or see 'tpprof doctor'",
		sysctl_read(SYSCTL_PARANOID, 2));
	return fd;
}

static struct error *set_filter(struct kernel *kernel, const struct event_spec *spec,
				const struct pid_list *hidden, int fd)
{
	bool hides = spec->attr.type == PERF_TYPE_TRACEPOINT && hidden && hidden->count;
	struct outbuf filter = { 0 };
	int result = 0;

	if (spec->filter)
		out_printf(&filter, hides ? "(%s)" : "%s", spec->filter);
	for (size_t i = 0; hides && i < hidden->count; i++)
		out_printf(&filter, "%scommon_pid != %d", filter.size ? " && " : "",
			   hidden->items[i]);
	if (filter.size)
		result = kernel_ioctl(kernel, fd, PERF_EVENT_IOC_SET_FILTER,
				      (unsigned long)out_cstr(&filter));
	out_release(&filter);
	if (result >= 0)
		return NULL;
	if (!spec->filter)
		return error_errno(-result, "cannot filter tpprof itself out of %s", spec->name);
	return error_remedy(error_errno(-result, "the kernel refuses the filter '%s' on %s",
					spec->filter, spec->name),
			    "'tpprof list -v %s' shows its fields, and tpprof-list(1) the syntax",
			    spec->name);
}

static bool is_offline(const struct kernel *kernel, int cpu)
{
	struct cpu_list online = { 0 };
	bool offline;

	cpus_online(kernel, &online);
	offline = cpu >= 0 && !cpu_list_has(&online, cpu);
	vec_release(&online);
	return offline;
}

struct error *event_open(struct kernel *kernel, struct event_spec *spec,
			 const struct event_place *place, struct notices *notices, int *fd)
{
	struct slot slot = place->slot;
	struct error *error;
	int result;

	*fd = -1;
	if (slot.cpu >= 0 && spec->pmu && spec->pmu->cpus.count &&
	    !cpu_list_has(&spec->pmu->cpus, slot.cpu))
		return NULL;
	result = open_most_precise(kernel, spec, place);
	if (result == -EACCES && !(spec->given & GIVEN_PRIVILEGE) && !spec->attr.exclude_kernel &&
	    works_in_user_mode(spec))
		result = open_user_mode(kernel, spec, place, notices);
	if (result == -ESRCH || (result == -ENODEV && is_offline(kernel, slot.cpu)))
		return NULL;
	if (result < 0)
		return explain_open(kernel, -result, spec->name, &spec->attr, slot);
	if (spec->attr.exclude_kernel && !works_in_user_mode(spec))
		notices_add(notices,
			    "%s counts nothing unless it is a uprobe: tracepoints fire in "
			    "the kernel, so leave out :u",
			    spec->name);
	error = set_filter(kernel, spec, place->hidden, result);
	if (error)
		kernel_close(kernel, result);
	else
		*fd = result;
	return error;
}
