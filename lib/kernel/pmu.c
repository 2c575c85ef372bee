/* The PMUs under /sys/bus/event_source, with their terms and named events. */
#include "tpprof/kernel/pmu.h"

#include <fcntl.h>
#include <math.h>
#include <strings.h>

#include "state.h"

#define DEVICES "bus/event_source/devices"
#define CONFIG_WORDS 3

/* sysfs does not say which PMUs have an AUX area. A numeric suffix may follow these names. */
static const struct {
	const char *prefix;
	bool samples_aux;
} aux_pmus[] = {
	{ "intel_pt", true }, { "intel_bts", false }, { "cs_etm", false },
	{ "arm_spe", false }, { "hisi_ptt", false },
};

static char *pmu_read(const struct kernel *kernel, const struct pmu *pmu, const char *file)
{
	return read_attribute("%s/" DEVICES "/%s/%s", kernel->sysfs, pmu->name, file);
}

/* "cpumask" has one CPU for each package; "cpus" has the online cores of one kind. */
static void read_cpus(const struct kernel *kernel, struct pmu *pmu)
{
	char *cpus = pmu_read(kernel, pmu, "cpumask");

	pmu->per_cpu_only = cpus != NULL;
	cpus = cpus ?: pmu_read(kernel, pmu, "cpus");
	if (cpus)
		error_free(cpu_list_parse(&pmu->cpus, cpus));
	pmu->is_core = !pmu->per_cpu_only && (pmu->cpus.count || !strcmp(pmu->name, "cpu"));
	free(cpus);
}

static void mark_hybrid(struct kernel *kernel)
{
	size_t kinds = 0;

	vec_for_each(pmu, &kernel->pmus)
		kinds += pmu->is_core && pmu->cpus.count;
	vec_for_each(pmu, &kernel->pmus) {
		pmu->is_hybrid = kinds > 1 && pmu->is_core && pmu->cpus.count;
		pmu->is_core &= kinds <= 1 || pmu->is_hybrid;
	}
}

static void add_pmu(struct kernel *kernel, const char *name)
{
	char *type = read_attribute("%s/" DEVICES "/%s/type", kernel->sysfs, name);
	struct pmu pmu = { 0 };

	if (!type)
		return;
	pmu.name = mem_strdup(name);
	pmu.type = (u32)strtoul(type, NULL, 10);
	for (size_t i = 0; i < ARRAY_SIZE(aux_pmus); i++) {
		if (starts_with(name, aux_pmus[i].prefix)) {
			pmu.has_aux = true;
			pmu.samples_aux = aux_pmus[i].samples_aux;
		}
	}
	read_cpus(kernel, &pmu);
	vec_push(&kernel->pmus, pmu);
	free(type);
}

struct pmu *kernel_pmus(struct kernel *kernel, size_t *count)
{
	if (!kernel->pmus_listed) {
		char *path = mem_printf("%s/" DEVICES, kernel->sysfs);
		struct words names = { 0 };

		list_directory(AT_FDCWD, path, true, &names);
		vec_for_each(name, &names)
			add_pmu(kernel, *name);
		mark_hybrid(kernel);
		words_release(&names);
		free(path);
		kernel->pmus_listed = true;
	}
	*count = kernel->pmus.count;
	return kernel->pmus.items;
}

/* "config1:0-7,32-35": the bits are listed as CPUs are. */
static bool parse_format(const char *text, struct pmu_format *format)
{
	const char *rest = skip_prefix(text, "config");
	struct cpu_list bits = { 0 };
	bool valid;

	if (rest && *rest >= '1' && *rest <= '9')
		format->word = (u8)(*rest++ - '0');
	if (!rest || *rest != ':')
		return false;
	error_free(cpu_list_parse(&bits, rest + 1));
	valid = bits.count && vec_last(&bits) < 64;
	for (size_t i = 0; valid && i < bits.count; i++)
		format->mask |= 1ULL << bits.items[i];
	vec_release(&bits);
	return valid;
}

static void add_format(struct pmu *pmu, const char *directory, const char *name)
{
	char *text = read_attribute("%s/%s", directory, name);
	struct pmu_format format = { 0 };

	if (text && parse_format(text, &format)) {
		format.name = mem_strdup(name);
		vec_push(&pmu->formats, format);
	}
	free(text);
}

static void add_alias(struct pmu *pmu, const char *directory, const char *name)
{
	static const char *const suffixes[] = { ".scale", ".unit", ".per-pkg", ".snapshot" };
	struct pmu_alias alias = { 0 };
	char *scale;

	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++)
		if (ends_with(name, suffixes[i]))
			return;
	alias.terms = read_attribute("%s/%s", directory, name);
	if (!alias.terms)
		return;
	alias.name = mem_strdup(name);
	alias.unit = read_attribute("%s/%s.unit", directory, name);
	scale = read_attribute("%s/%s.scale", directory, name);
	alias.scale = scale ? strtod(scale, NULL) : 1;
	if (!isfinite(alias.scale) || alias.scale <= 0)
		alias.scale = 1;
	free(scale);
	vec_push(&pmu->aliases, alias);
}

static void load_directory(const struct kernel *kernel, struct pmu *pmu, const char *which,
			   void (*add)(struct pmu *pmu, const char *directory, const char *name))
{
	char *directory = mem_printf("%s/" DEVICES "/%s/%s", kernel->sysfs, pmu->name, which);
	struct words names = { 0 };

	list_directory(AT_FDCWD, directory, false, &names);
	vec_for_each(name, &names)
		add(pmu, directory, *name);
	words_release(&names);
	free(directory);
}

void pmu_load(struct kernel *kernel, struct pmu *pmu)
{
	if (pmu->loaded)
		return;
	pmu->loaded = true;
	load_directory(kernel, pmu, "format", add_format);
	load_directory(kernel, pmu, "events", add_alias);
}

const struct pmu *pmu_find(struct kernel *kernel, const char *name)
{
	size_t count;
	struct pmu *pmus = kernel_pmus(kernel, &count);

	for (size_t i = 0; i < count; i++) {
		if (!strcasecmp(pmus[i].name, name)) {
			pmu_load(kernel, &pmus[i]);
			return &pmus[i];
		}
	}
	return NULL;
}

const struct pmu *next_core_pmu(struct kernel *kernel, const struct pmu *previous)
{
	size_t count;
	struct pmu *pmus = kernel_pmus(kernel, &count);

	for (size_t i = previous ? (size_t)(previous - pmus) + 1 : 0; i < count; i++) {
		if (pmus[i].is_core) {
			pmu_load(kernel, &pmus[i]);
			return &pmus[i];
		}
	}
	return NULL;
}

size_t core_pmu_count(struct kernel *kernel)
{
	size_t count = 0;

	for_each_core_pmu(pmu, kernel)
		count++;
	return count;
}

const struct pmu_format *pmu_find_format(const struct pmu *pmu, const char *name)
{
	vec_for_each(format, &pmu->formats)
		if (!strcasecmp(format->name, name))
			return format;
	return NULL;
}

const struct pmu_alias *pmu_find_alias(const struct pmu *pmu, const char *name)
{
	vec_for_each(alias, &pmu->aliases)
		if (!strcasecmp(alias->name, name))
			return alias;
	return NULL;
}

bool pmu_format_set(const struct pmu_format *format, struct perf_event_attr *attr, u64 value)
{
	u64 *const words[CONFIG_WORDS] = { &attr->config, &attr->config1, &attr->config2 };
	u64 spread = 0;

	if (format->word >= CONFIG_WORDS)
		return !value;
	for (u64 mask = format->mask; mask; mask &= mask - 1, value >>= 1)
		spread |= (value & 1) << __builtin_ctzll(mask);
	if (value)
		return false;
	*words[format->word] = (*words[format->word] & ~format->mask) | spread;
	return true;
}

u64 pmu_format_get(const struct pmu_format *format, const struct perf_event_attr *attr)
{
	const u64 words[CONFIG_WORDS] = { attr->config, attr->config1, attr->config2 };
	u64 word = format->word < CONFIG_WORDS ? words[format->word] : 0, value = 0;
	unsigned bit = 0;

	for (u64 mask = format->mask; mask; mask &= mask - 1)
		value |= (word >> __builtin_ctzll(mask) & 1) << bit++;
	return value;
}

void pmus_release(struct kernel *kernel)
{
	vec_for_each(pmu, &kernel->pmus) {
		vec_for_each(format, &pmu->formats)
			free(format->name);
		vec_for_each(alias, &pmu->aliases) {
			free(alias->name);
			free(alias->terms);
			free(alias->unit);
		}
		vec_release(&pmu->formats);
		vec_release(&pmu->aliases);
		vec_release(&pmu->cpus);
		free(pmu->name);
	}
	vec_release(&kernel->pmus);
}
