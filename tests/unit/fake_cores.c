/* The core PMUs of the fake machine. */
#include <errno.h>
#include <stdio.h>

#include "fake_machine.h"

#define DEVICES "bus/event_source/devices/"

/* In the order in which the kernel offers them an event that names none. */
static const struct fake_core_pmu models[][2] = {
	[FAKE_HYBRID_INTEL] = { { "cpu_core", PERF_TYPE_RAW, 0, 1 },
				{ "cpu_atom", FAKE_LITTLE_TYPE, 2, 3 } },
	[FAKE_AMD] = { { "cpu", PERF_TYPE_RAW, 0, 3 } },
	[FAKE_APPLE] = { { "apple_icestorm_pmu", FAKE_LITTLE_TYPE, 2, 3 },
			 { "apple_firestorm_pmu", 9, 0, 1 } },
	[FAKE_OLD_BIG_LITTLE] = { { "armv8_cortex_a55", FAKE_LITTLE_TYPE, 2, 3 },
				  { "armv8_cortex_a76", 9, 0, 1 } },
};

static void put(const struct fake_machine *machine, const char *pmu, const char *file,
		const char *text)
{
	char path[128];

	snprintf(path, sizeof(path), DEVICES "%s/%s", pmu, file);
	fake_put_file(machine, path, text);
}

static void put_hybrid_pmu(const struct fake_machine *machine, const struct fake_core_pmu *pmu)
{
	char text[32];

	snprintf(text, sizeof(text), "%u\n", pmu->type);
	put(machine, pmu->name, "type", text);
	snprintf(text, sizeof(text), "%d-%d\n", pmu->first_cpu, pmu->last_cpu);
	put(machine, pmu->name, "cpus", text);
	put(machine, pmu->name, "format/event", "config:0-7\n");
	put(machine, pmu->name, "format/umask", "config:8-15\n");
	put(machine, pmu->name, "format/cmask", "config:24-31\n");
	put(machine, pmu->name, "format/ldlat", "config1:0-15\n");
	put(machine, pmu->name, "events/instructions", "event=0xc0\n");
}

struct fake_machine *fake_machine_with(enum fake_cpu cpu)
{
	struct fake_machine *machine = fake_machine_new(FAKE_CPUS);
	char path[128];

	machine->cpu = cpu;
	if (cpu == FAKE_AMD) {
		put(machine, "ibs_op", "type", "13\n");
		return machine;
	}
	snprintf(path, sizeof(path), "%s/" DEVICES "cpu/type", machine->sysfs);
	remove(path);
	put_hybrid_pmu(machine, &models[cpu][0]);
	put_hybrid_pmu(machine, &models[cpu][1]);
	if (cpu == FAKE_HYBRID_INTEL) {
		put(machine, "cpu_core", "format/frontend", "config1:0-23\n");
		put(machine, "cpu_core", "events/slots", "event=0x00,umask=0x4\n");
		put(machine, "cpu_core", "events/mem-loads", "event=0xcd,umask=0x1,ldlat=3\n");
		put(machine, "cpu_atom", "events/mem-loads", "event=0xd0,umask=0x5,ldlat=3\n");
	}
	return machine;
}

static bool is_generic(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
}

static bool has_cpu(const struct fake_core_pmu *pmu, int cpu)
{
	return cpu < 0 || (cpu >= pmu->first_cpu && cpu <= pmu->last_cpu);
}

static bool takes(enum fake_cpu model, const struct fake_core_pmu *pmu,
		  const struct perf_event_attr *attr)
{
	u32 named = (u32)(attr->config >> 32);

	if (is_generic(attr))
		return !named || (named == pmu->type && model != FAKE_OLD_BIG_LITTLE);
	return attr->type == pmu->type ||
	       (attr->type == PERF_TYPE_RAW && model != FAKE_HYBRID_INTEL);
}

static bool is_cycles(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_HARDWARE && (u32)attr->config == PERF_COUNT_HW_CPU_CYCLES;
}

/* AMD's driver hands precise cycles on to IBS, which can exclude nothing. */
static int check_ibs(const struct perf_event_attr *attr)
{
	if (attr->precise_ip > 2)
		return EOPNOTSUPP;
	if (!is_cycles(attr))
		return ENOENT;
	return attr->exclude_guest || attr->exclude_host || attr->exclude_kernel ||
			       attr->exclude_user || attr->exclude_hv
		       ? EINVAL
		       : 0;
}

static int check_group(const struct fake_machine *machine, const struct fake_event *leader,
		       const struct fake_core_pmu *pmu)
{
	int members = 0;

	vec_for_each(event, &machine->opened) {
		if (!leader || !(*event)->pmu || (*event != leader && (*event)->leader != leader))
			continue;
		if ((*event)->pmu != pmu || ++members == FAKE_COUNTERS)
			return EINVAL;
	}
	return 0;
}

int fake_cores_open(const struct fake_machine *machine, const struct perf_event_attr *attr, int cpu,
		    const struct fake_event *leader, const struct fake_core_pmu **pmu)
{
	const struct fake_core_pmu *pmus = models[machine->cpu];
	bool is_for_a_core = is_generic(attr);

	for (size_t i = 0; i < ARRAY_SIZE(*models) && pmus[i].name && !*pmu; i++) {
		is_for_a_core |= takes(machine->cpu, &pmus[i], attr);
		if (takes(machine->cpu, &pmus[i], attr) && has_cpu(&pmus[i], cpu))
			*pmu = &pmus[i];
	}
	if (!*pmu)
		return is_for_a_core ? ENOENT : 0;
	if (attr->type == PERF_TYPE_HW_CACHE && (*pmu)->type == FAKE_LITTLE_TYPE)
		return ENOENT;
	if (attr->type == PERF_TYPE_HARDWARE && (u32)attr->config == PERF_COUNT_HW_BUS_CYCLES)
		return ENOENT;
	if (machine->cpu == FAKE_APPLE && !attr->exclude_guest)
		return EOPNOTSUPP;
	if (machine->cpu == FAKE_AMD && attr->precise_ip)
		return check_ibs(attr);
	return check_group(machine, leader, *pmu);
}

static u64 rate_of(const struct fake_event *event)
{
	if (!event->pmu)
		return 1;
	if (event->pmu->type == FAKE_LITTLE_TYPE)
		return is_cycles(&event->attr) ? FAKE_CYCLES_LITTLE : FAKE_OTHERS_LITTLE;
	return is_cycles(&event->attr) ? FAKE_CYCLES_BIG : FAKE_OTHERS_BIG;
}

/* A thread's event is enabled wherever the thread runs, even where it cannot count. */
void fake_cores_count(const struct fake_machine *machine, const struct fake_event *event,
		      u64 reading[3])
{
	const struct fake_core_pmu *pmu = event->pmu ?: event->leader ? event->leader->pmu : NULL;
	u64 enabled = 0, running = 0;

	/* tpprof itself does not run. */
	for (int cpu = 0; cpu < FAKE_CPUS && event->slot.pid; cpu++) {
		bool in_slot = event->slot.cpu < 0 || event->slot.cpu == cpu;

		enabled += in_slot || event->slot.pid > 0 ? machine->time_on[cpu] : 0;
		running += in_slot && (!pmu || has_cpu(pmu, cpu)) ? machine->time_on[cpu] : 0;
	}
	if (pmu && machine->multiplexes)
		running /= 2;
	reading[0] = running * rate_of(event);
	reading[1] = enabled;
	reading[2] = running;
}
