/* Finds the .dwo or .dwp file that has a unit, and opens the unit. */
#include "split_units.h"

#include <dwarf.h>
#include <fcntl.h>

#include "tpprof/base/file.h"

/* A compiler overwrites a .dwo file in place, so one of an ordinary size is read, not mapped. */
#define COPY_SIZE_MAX (2 * MIB)

enum part {
	PART_INFO,
	PART_ABBREV,
	PART_STR_OFFSETS,
	PART_STR,
	PART_RNGLISTS,
	PART_COUNT,
};

/* Each with the number of its column in a package's index. All units share the strings. */
static const struct {
	const char *kind;
	u32 column;
} parts[PART_COUNT] = {
	[PART_INFO] = { "info.dwo", 1 },
	[PART_ABBREV] = { "abbrev.dwo", 3 },
	[PART_STR_OFFSETS] = { "str_offsets.dwo", 6 },
	[PART_STR] = { "str.dwo", 0 },
	[PART_RNGLISTS] = { "rnglists.dwo", 8 },
};

struct unit_bytes {
	struct cursor parts[PART_COUNT];
};

struct unit_headers {
	Elf64_Ehdr file;
	Elf64_Shdr sections[2 + PART_COUNT]; /* none, the names, the parts */
	char names[128];
};

static struct unit_headers *unit_headers_new(void)
{
	struct unit_headers *headers = mem_new(struct unit_headers);
	const Elf64_Shdr any = { .sh_type = SHT_PROGBITS,
				 .sh_offset = offsetof(struct unit_headers, names),
				 .sh_size = sizeof(headers->names) };
	char *name = headers->names + 1;

	headers->file = (Elf64_Ehdr){
		.e_ident = { ELFMAG0, 'E', 'L', 'F', ELFCLASS64,
			     __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? ELFDATA2MSB : ELFDATA2LSB,
			     EV_CURRENT },
		.e_shoff = offsetof(struct unit_headers, sections),
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = ARRAY_SIZE(headers->sections),
		.e_shstrndx = 1,
	};
	headers->sections[1] = any;
	headers->sections[1].sh_type = SHT_STRTAB;
	for (int i = 0; i < PART_COUNT; i++) {
		headers->sections[2 + i] = any;
		headers->sections[2 + i].sh_name = (u32)(name - headers->names);
		name = stpcpy(stpcpy(name, ".debug_"), parts[i].kind) + 1;
	}
	return headers;
}

static void unit_free(struct split_unit *unit)
{
	dwarf_end(unit->dwarf);
	elf_end(unit->elf);
	free(unit->headers);
	free(unit);
}

/* NULL unless @bytes hold the unit with this @id. */
static struct split_unit *unit_new(struct image *image, const struct unit_bytes *bytes, u64 id)
{
	struct split_unit *unit = mem_new(struct split_unit);
	Dwarf_CU *each = NULL;
	uint64_t found;
	u8 type;

	unit->image = image;
	unit->info = bytes->parts[PART_INFO];
	unit->range_lists = bytes->parts[PART_RNGLISTS];
	unit->headers = unit_headers_new();
	unit->elf = elf_memory((char *)unit->headers, sizeof(*unit->headers));
	for (int i = 0; i < PART_COUNT; i++) {
		Elf_Scn *section = elf_getscn(unit->elf, 2 + i);
		Elf_Data *raw = elf_rawdata(section, NULL), *data = elf_getdata(section, NULL);

		if (!raw || !data)
			continue;
		raw->d_buf = data->d_buf = (void *)bytes->parts[i].at;
		raw->d_size = data->d_size = bytes->parts[i].left;
	}
	unit->dwarf = dwarf_begin_elf(unit->elf, DWARF_C_READ, NULL);
	while (!dwarf_get_units(unit->dwarf, each, &each, NULL, NULL, NULL, NULL))
		if (!dwarf_cu_info(each, &unit->version, &type, &unit->die, NULL, &found,
				   &unit->address_size, &unit->offset_size) &&
		    type == DW_UT_split_compile && found == id)
			return unit;
	unit_free(unit);
	return NULL;
}

static struct unit_bytes whole_sections(struct image *image)
{
	struct unit_bytes bytes;

	for (int i = 0; i < PART_COUNT; i++)
		bytes.parts[i] = image_debug_bytes(image, parts[i].kind, &(Elf_Scn *){ NULL });
	return bytes;
}

/* gcc gives each type unit a section of its own, all with the same name. */
static struct split_unit *unit_in_object(struct image *image, u64 id)
{
	struct unit_bytes bytes = whole_sections(image);
	struct split_unit *unit = NULL;
	Elf_Scn *section = NULL;

	do {
		bytes.parts[PART_INFO] = image_debug_bytes(image, parts[PART_INFO].kind, &section);
		unit = section ? unit_new(image, &bytes, id) : NULL;
	} while (section && !unit);
	return unit;
}

static struct cursor row_of(struct cursor table, u64 row, u32 columns)
{
	cursor_array(&table, row * columns, sizeof(u32));
	return table;
}

/* The index has a hash table from ids to rows, then a table of offsets and one of sizes. */
static struct split_unit *unit_in_package(struct image *image, u64 id)
{
	struct cursor index = image_debug_bytes(image, "cu_index", &(Elf_Scn *){ NULL });
	struct cursor ids, rows, offsets, sizes;
	struct unit_bytes bytes = whole_sections(image);
	u32 columns, units, slots, row = 0;

	cursor_u32(&index); /* the version: both have this layout */
	columns = cursor_u32(&index);
	units = cursor_u32(&index);
	slots = cursor_u32(&index);
	ids = cursor_part(&index, (u64)slots * sizeof(u64));
	rows = cursor_part(&index, (u64)slots * sizeof(u32));
	while (ids.left && !row) {
		u32 candidate = cursor_u32(&rows);

		row = cursor_u64(&ids) == id ? candidate : 0;
	}
	offsets = row_of(index, row, columns);
	sizes = row_of(index, (u64)units + row, columns);
	for (u32 i = 0; row && i < columns && index.left; i++) {
		u32 column = cursor_u32(&index), offset = cursor_u32(&offsets);
		u32 size = cursor_u32(&sizes);

		for (int part = 0; part < PART_COUNT; part++) {
			if (!column || parts[part].column != column)
				continue;
			cursor_bytes(&bytes.parts[part], offset);
			bytes.parts[part] = cursor_part(&bytes.parts[part], size);
		}
	}
	return row ? unit_new(image, &bytes, id) : NULL;
}

/* Frees @path. NULL if there is no ELF file. */
static struct image *open_file(struct split_files *files, char *path)
{
	int fd = open_regular(AT_FDCWD, path);
	struct image *image = NULL;
	struct stat status;

	if (fd >= 0 && !fstat(fd, &status))
		error_free(image_open(fd, path, (u64)status.st_size <= COPY_SIZE_MAX, &image));
	if (image && image->mapped)
		image_watch(image, fd, files->budget);
	else if (fd >= 0)
		close(fd);
	free(path);
	return image;
}

static void open_package(struct split_files *files, char *path)
{
	struct image *image = open_file(files, path);

	if (image)
		vec_push(&files->packages, image);
}

static void open_packages(struct split_files *files)
{
	files->packages_tried = true;
	vec_for_each(root, &files->roots) {
		vec_for_each(owner, &files->owners) {
			int stem = (int)strlen(*owner) - (int)strlen(".debug");

			open_package(files, mem_printf("%s%s.dwp", *root, *owner));
			if (ends_with(*owner, ".debug"))
				open_package(files, mem_printf("%s%.*s.dwp", *root, stem, *owner));
		}
		open_package(files,
			     mem_printf("%s" DEBUG_DIRECTORY "%s.dwp", *root, files->binary_path));
		open_package(files, mem_printf("%s" DEBUG_DIRECTORY "/%s.dwp", *root,
					       path_basename(files->binary_path)));
	}
}

struct object_search {
	struct split_files *files;
	u64 id;
	struct split_unit *found;
	char *mismatch; /* the first file that was there and had another unit */
};

/* Frees @path. */
static void try_object(struct object_search *search, char *path)
{
	struct image *image;

	if (search->found) {
		free(path);
		return;
	}
	image = open_file(search->files, path);
	if (!image)
		return;
	search->found = unit_in_object(image, search->id);
	if (search->found) {
		vec_push(&search->files->objects, image);
		return;
	}
	search->mismatch = search->mismatch ?: mem_strdup(image->path);
	image_free(image);
}

/* Where it was built; then beside each owner, with ever less of the path that it was built at. */
static void search_objects(struct object_search *search, const char *built_at)
{
	vec_for_each(root, &search->files->roots) {
		if (*built_at == '/' || !**root)
			try_object(search, mem_printf("%s%s", *root, built_at));
		vec_for_each(owner, &search->files->owners) {
			int length = (int)(path_basename(*owner) - *owner);

			for (const char *tail = built_at; tail; tail = strchr(tail + 1, '/'))
				try_object(search, mem_printf("%s%.*s%s", *root, length, *owner,
							      tail + (*tail == '/')));
		}
	}
}

static Dwarf_Attribute *either_attribute(Dwarf_Die *die, unsigned name, unsigned gnu_name,
					 Dwarf_Attribute *found)
{
	return dwarf_attr(die, name, found) ?: dwarf_attr(die, gnu_name, found);
}

/* For the caller to free. */
static char *path_when_built(Dwarf_Die *skeleton)
{
	Dwarf_Attribute found;
	const char *directory = dwarf_formstring(dwarf_attr(skeleton, DW_AT_comp_dir, &found));
	const char *name = dwarf_formstring(
		either_attribute(skeleton, DW_AT_dwo_name, DW_AT_GNU_dwo_name, &found));

	if (!name || !*name)
		name = "a .dwo file";
	return *name == '/' || !directory ? mem_strdup(name) : mem_printf("%s/%s", directory, name);
}

/* The section @kind of the skeletons' file, from the offset in @attribute on. */
static struct cursor bytes_from(struct split_files *files, const char *kind,
				Dwarf_Attribute *attribute)
{
	struct cursor bytes = image_debug_bytes(files->skeletons, kind, &(Elf_Scn *){ NULL });
	Dwarf_Word offset;

	if (!dwarf_formudata(attribute, &offset))
		cursor_bytes(&bytes, offset);
	return bytes;
}

static void link_to_skeleton(struct split_files *files, struct split_unit *unit,
			     Dwarf_Die *skeleton)
{
	Dwarf_Attribute found;
	Dwarf_Addr base;

	if (!dwarf_formaddr(dwarf_attr(skeleton, DW_AT_low_pc, &found), &base))
		unit->base_address = base;
	unit->addresses = bytes_from(
		files, "addr",
		either_attribute(skeleton, DW_AT_addr_base, DW_AT_GNU_addr_base, &found));
	if (unit->version < 5)
		unit->range_lists = bytes_from(files, "ranges",
					       dwarf_attr(skeleton, DW_AT_GNU_ranges_base, &found));
	else if (!unit->range_lists.left) /* as gcc 10 leaves them */
		unit->range_lists = bytes_from(files, "rnglists", NULL);
}

static struct error *explain_missing(const struct object_search *search, const char *built_at)
{
	const char *binary = search->files->binary_path;
	struct error *error =
		search->mismatch ? error_new("some inlined calls in %s are left out: %s is from "
					     "another build",
					     binary, search->mismatch)
				 : error_new("some inlined calls in %s are left out: its debug "
					     "information goes on in %s, which is missing",
					     binary, built_at);

	return error_remedy(error, "put that build's .dwo files, or %s.dwp, beside the binary",
			    path_basename(binary));
}

struct error *split_unit_open(struct split_files *files, Dwarf_Die *skeleton,
			      struct split_unit **unit)
{
	struct object_search search = { .files = files };
	char *built_at = path_when_built(skeleton);
	struct error *error = NULL;
	uint64_t id = 0;

	dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, NULL, &id, NULL, NULL);
	search.id = id;
	if (!files->packages_tried)
		open_packages(files);
	vec_for_each(package, &files->packages)
		if (!search.found && image_usable(*package))
			search.found = unit_in_package(*package, id);
	search_objects(&search, built_at);
	if (search.found) {
		link_to_skeleton(files, search.found, skeleton);
		vec_push(&files->units, search.found);
	} else {
		error = explain_missing(&search, built_at);
	}
	*unit = search.found;
	free(search.mismatch);
	free(built_at);
	return error;
}

void split_files_release(struct split_files *files)
{
	vec_for_each(unit, &files->units)
		unit_free(*unit);
	vec_for_each(image, &files->packages)
		image_free(*image);
	vec_for_each(image, &files->objects)
		image_free(*image);
	vec_release(&files->units);
	vec_release(&files->packages);
	vec_release(&files->objects);
	words_release(&files->roots);
	words_release(&files->owners);
}
