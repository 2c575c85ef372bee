/* The fake sysfs and the fake perf_event system calls. */
#include "fake_machine.h"

#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tpprof/base/units.h"

#define PT "bus/event_source/devices/intel_pt/"
#define CPU "bus/event_source/devices/cpu/"
#define UNCORE "bus/event_source/devices/uncore_imc_0/"

void fake_put_file(const struct fake_machine *machine, const char *name, const char *text)
{
	char *path = mem_printf("%s/%s", machine->sysfs, name);
	FILE *file;

	for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		mkdir(path, 0700);
	}
	file = fopen(path, "we");
	if (!file || fputs(text, file) < 0 || fclose(file))
		abort();
	free(path);
}

static void put_tracepoint(const struct fake_machine *machine, const char *system, const char *half,
			   const char *suffix, const char *fields)
{
	static int id = 100;
	char path[128], text[1024];

	snprintf(path, sizeof(path), "kernel/tracing/events/%s/%s%s/id", system, half, suffix);
	snprintf(text, sizeof(text), "%d\n", ++id);
	fake_put_file(machine, path, text);
	snprintf(path, sizeof(path), "kernel/tracing/events/%s/%s%s/format", system, half, suffix);
	snprintf(text, sizeof(text),
		 "name: %s%s\nID: %d\nformat:\n"
		 "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
		 "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n%s\nprint fmt: \"\"\n",
		 half, suffix, id, fields);
	fake_put_file(machine, path, text);
}

static void put_syscalls(const struct fake_machine *machine)
{
	static const char *const names[] = {
		"_read",   "_write",  "_close",  "_mmap",   "_munmap", "_brk",    "_ioctl",
		"_getpid", "_getuid", "_getgid", "_gettid", "_setsid", "_setuid", "_setgid",
		"_kill",   "_bind",   "_listen", "_socket", "_chdir",  "_openat",
	};
	const char *ret = "\tfield:long ret;\toffset:16;\tsize:8;\tsigned:1;\n";
	const char *fd = "\tfield:unsigned int fd;\toffset:16;\tsize:8;\tsigned:0;\n";
	const char *path = "\tfield:const char * filename;\toffset:16;\tsize:8;\tsigned:0;\n"
			   "\tfield:__data_loc char[] __filename_val;\toffset:24;\tsize:4;\t"
			   "signed:0;\n";

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		put_tracepoint(machine, "syscalls", "sys_enter", names[i],
			       strcmp(names[i], "_openat") ? fd : path);
		put_tracepoint(machine, "syscalls", "sys_exit", names[i], ret);
	}
	put_tracepoint(machine, "raw_syscalls", "sys_enter", "",
		       "\tfield:long id;\toffset:8;\tsize:8;\tsigned:1;\n");
	put_tracepoint(machine, "raw_syscalls", "sys_exit", "", ret);
}

static void put_pmus(const struct fake_machine *machine)
{
	static const char *const files[][2] = {
		{ PT "type", "11\n" },
		{ PT "format/tsc", "config:10\n" },
		{ PT "format/noretcomp", "config:11\n" },
		{ PT "format/psb_period", "config:24-27\n" },
		{ CPU "type", "4\n" },
		{ CPU "format/event", "config:0-7,32-35\n" },
		{ CPU "format/umask", "config:8-15\n" },
		{ CPU "format/ldlat", "config1:0-15\n" },
		{ CPU "events/mem-loads", "event=0xcd,umask=0x1,ldlat=3\n" },
		{ CPU "events/open-ended", "event=0x1,umask=?\n" },
		{ UNCORE "type", "12\n" },
		{ UNCORE "cpumask", "0\n" },
		{ UNCORE "format/event", "config:0-7\n" },
		{ UNCORE "events/reads", "event=0x4\n" },
		{ UNCORE "events/reads.scale", "0.5\n" },
		{ UNCORE "events/reads.unit", "MiB\n" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		fake_put_file(machine, files[i][0], files[i][1]);
}

static int fake_kernel_open(void *context, struct perf_event_attr *attr, struct slot slot,
			    int group_fd)
{
	struct fake_machine *machine = context;
	struct fake_event *leader = group_fd < 0 ? NULL : map_get(&machine->by_fd, (u64)group_fd);
	const struct fake_core_pmu *pmu = NULL;
	struct fake_event *event;

	errno = fake_cores_open(machine, attr, slot.cpu, leader, &pmu);
	if (errno)
		return -1;
	errno = EINVAL;
	if ((machine->without_format_lost && attr->read_format & PERF_FORMAT_LOST) ||
	    (attr->aux_sample_size && (!leader || leader->attr.type != FAKE_PT_TYPE)))
		return -1;
	event = mem_new(struct fake_event);
	*event = (struct fake_event){ .attr = *attr,
				      .slot = slot,
				      .leader = leader,
				      .pmu = pmu,
				      .fd = eventfd(0, EFD_CLOEXEC) };
	vec_push(&machine->opened, event);
	event->id = machine->opened.count;
	map_insert(&machine->by_fd, (u64)event->fd)->pointer = event;
	return event->fd;
}

static void *fake_kernel_mmap(void *context, int fd, size_t size, int protection, off_t offset)
{
	struct fake_machine *machine = context;
	struct fake_event *event = map_get(&machine->by_fd, (u64)fd);
	void *memory;

	errno = offset ? EINVAL : EPERM;
	if (machine->largest_mapping && size > machine->largest_mapping)
		return MAP_FAILED;
	if (offset && (event->attr.type != FAKE_PT_TYPE || !event->ring ||
		       event->ring->aux_offset != (u64)offset || event->ring->aux_size != size))
		return MAP_FAILED;
	memory = mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (offset) {
		event->aux_size = size;
		event->aux_offset = offset;
		event->aux_protection = protection;
	} else {
		event->ring = memory;
		event->ring_size = size - (size_t)getpagesize();
	}
	return memory;
}

static int fake_kernel_ioctl(void *context, int fd, unsigned long request, unsigned long argument)
{
	struct fake_machine *machine = context;
	struct fake_event *event = map_get(&machine->by_fd, (u64)fd);

	if (request == PERF_EVENT_IOC_ID)
		*(u64 *)argument = event->id;
	if (request == PERF_EVENT_IOC_SET_FILTER)
		event->filter = mem_strdup((const char *)argument);
	if (request == PERF_EVENT_IOC_ENABLE && !event->enabled_at)
		event->enabled_at = ++machine->enables;
	if (request != PERF_EVENT_IOC_SET_OUTPUT)
		return 0;
	event->output = map_get(&machine->by_fd, argument);
	errno = EINVAL;
	return event->output->ring && event->output->slot.cpu == event->slot.cpu ? 0 : -1;
}

static ssize_t fake_kernel_read(void *context, int fd, void *data, size_t size UNUSED)
{
	struct fake_machine *machine = context;
	struct fake_event *event = map_get(&machine->by_fd, (u64)fd);
	u64 *word = data;

	if (event->attr.read_format & PERF_FORMAT_TOTAL_TIME_RUNNING) {
		fake_cores_count(machine, event, word);
		return 3 * sizeof(*word);
	}
	pthread_mutex_lock(&machine->lock);
	*word++ = 0;
	if (event->attr.read_format & PERF_FORMAT_TOTAL_TIME_ENABLED)
		*word++ = 1;
	if (event->attr.read_format & PERF_FORMAT_ID)
		*word++ = event->id;
	if (event->attr.read_format & PERF_FORMAT_LOST)
		*word++ = event->lost;
	pthread_mutex_unlock(&machine->lock);
	return (char *)word - (char *)data;
}

struct fake_machine *fake_machine_new(int cpus)
{
	static const struct kernel_ops ops = { fake_kernel_open, fake_kernel_mmap,
					       fake_kernel_ioctl, fake_kernel_read };
	static char *argv[] = { "sleep", "1000", NULL };
	struct fake_machine *machine = mem_new(struct fake_machine);
	char online[32];

	strcpy(machine->sysfs, "/tmp/tpprof-sysfs-XXXXXX");
	if (!mkdtemp(machine->sysfs))
		abort();
	snprintf(online, sizeof(online), "0-%d\n", cpus - 1);
	fake_put_file(machine, "devices/system/cpu/online", online);
	fake_put_file(machine, "devices/system/cpu/possible", online);
	put_pmus(machine);
	put_syscalls(machine);

	pthread_mutex_init(&machine->lock, NULL);
	machine->target.argv = argv;
	machine->list.kernel =
		kernel_new(&(struct kernel_options){ &ops, machine, machine->sysfs });
	machine->options = (struct capture_options){ .kernel = machine->list.kernel,
						     .target = &machine->target,
						     .events = &machine->list };
	return machine;
}

static int remove_entry(const char *path, const struct stat *status UNUSED, int type UNUSED,
			struct FTW *walk UNUSED)
{
	return remove(path);
}

void fake_machine_free(struct fake_machine *machine)
{
	source_free(machine->source);
	event_list_release(&machine->list);
	kernel_free(machine->options.kernel);
	notices_release(&machine->notices);
	vec_for_each(event, &machine->opened) {
		free((*event)->filter);
		free(*event);
	}
	vec_release(&machine->opened);
	map_release(&machine->by_fd);
	nftw(machine->sysfs, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
	free(machine);
}

struct error *fake_open(struct fake_machine *machine, const char *events)
{
	struct error *error = events ? event_list_parse(&machine->list, events) : NULL;

	machine->options.no_runtimes = true;
	return error ?: live_source_new(&machine->options, &machine->notices, &machine->source);
}

struct fake_event *fake_event(struct fake_machine *machine, const char *name, int cpu)
{
	vec_for_each(event, &machine->source->metadata->events)
		vec_for_each(id, &(*event)->ids)
			if (!strcmp((*event)->name, name) &&
			    machine->opened.items[*id - 1]->slot.cpu == cpu)
				return machine->opened.items[*id - 1];
	return NULL;
}

bool fake_noticed(const struct fake_machine *machine, const char *text)
{
	vec_for_each(line, &machine->notices.lines)
		if (strstr(*line, text))
			return true;
	return false;
}

static struct sample_id id_now(const struct fake_event *event)
{
	return (struct sample_id){ .pid = event->slot.pid,
				   .tid = event->slot.pid,
				   .cpu = event->slot.cpu,
				   .time = monotonic_now(),
				   .id = event->id };
}

static bool put_in_ring(struct fake_event *owner, const struct outbuf *bytes)
{
	u8 *data = (u8 *)owner->ring + getpagesize();
	u64 head = owner->ring->data_head;
	u64 tail = __atomic_load_n(&owner->ring->data_tail, __ATOMIC_ACQUIRE);
	size_t offset = head % owner->ring_size,
	       first = MIN(bytes->size, owner->ring_size - offset);

	if (head + bytes->size - tail >= owner->ring_size)
		return false;
	memcpy(data + offset, bytes->data, first);
	memcpy(data, bytes->data + first, bytes->size - first);
	__atomic_store_n(&owner->ring->data_head, head + bytes->size, __ATOMIC_RELEASE);
	return true;
}

bool fake_write(struct fake_machine *machine, struct fake_event *event, const void *record)
{
	struct fake_event *owner = event->output ?: event;
	struct sample_id id = id_now(event);
	struct outbuf bytes = { 0 };
	bool written;

	if (owner->unreported)
		lost_encode(&bytes, &(struct lost_record){ event->id, owner->unreported },
			    &event->attr, &id);
	out_bytes(&bytes, record, ((const struct record *)record)->size);
	pthread_mutex_lock(&machine->lock);
	written = put_in_ring(owner, &bytes);
	owner->unreported = written ? 0 : owner->unreported + 1;
	event->lost += !written;
	pthread_mutex_unlock(&machine->lock);
	out_release(&bytes);
	return written;
}

bool fake_write_sample(struct fake_machine *machine, struct fake_event *event,
		       struct sample_record sample)
{
	struct outbuf record = { 0 };
	bool written;

	sample.id = id_now(event);
	if (!sample_encode(&record, &event->attr, &sample))
		abort();
	written = fake_write(machine, event, record.data);
	out_release(&record);
	return written;
}

void fake_await_drain(const struct fake_event *event)
{
	const struct perf_event_mmap_page *ring = (event->output ?: event)->ring;

	while (__atomic_load_n(&ring->data_tail, __ATOMIC_ACQUIRE) != ring->data_head)
		usleep(1000);
}
