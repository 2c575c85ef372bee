/* Opens ELF files, and finds their sections and segments. */
#include "image.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <sys/mman.h>

#include "decompress.h"
#include "expansion.h"
#include "tpprof/base/file.h"
#include "tpprof/base/units.h"
#include "tpprof/symbol/elf.h"

/* Addresses come in bursts, and an fstat() costs more than naming one. */
#define CHECK_INTERVAL (NSEC_PER_MSEC / 10)

static void read_loads(struct image *image)
{
	size_t count;
	GElf_Phdr segment;

	if (elf_getphdrnum(image->elf, &count))
		return;
	for (size_t i = 0; i < count && gelf_getphdr(image->elf, (int)i, &segment); i++)
		if (segment.p_type == PT_LOAD)
			vec_push(&image->loads, segment);
}

/* Frees @image on failure. */
static struct error *parse(struct image *image, struct image **result)
{
	struct error *error;
	ssize_t size;

	elf_version(EV_CURRENT);
	image->elf = image->size < sizeof(Elf32_Ehdr) ? NULL : elf_memory(image->data, image->size);
	if (!image->elf || elf_kind(image->elf) != ELF_K_ELF ||
	    !gelf_getehdr(image->elf, &image->header)) {
		error = error_new("%s is not an ELF file", image->path);
		image_free(image);
		return error;
	}
	read_loads(image);
	size = dwelf_elf_gnu_build_id(image->elf, &image->build_id_bytes);
	if (size > 0)
		image->build_id = build_id_from(image->build_id_bytes, (size_t)size);
	*result = image;
	return NULL;
}

static struct image *image_new(const char *path, void *data, size_t size)
{
	struct image *image = mem_new(struct image);

	image->path = mem_strdup(path);
	image->data = data;
	image->size = size;
	image->fd = -1;
	return image;
}

struct error *image_from_memory(void *data, size_t size, const char *name, struct image **image)
{
	return parse(image_new(name, data, size), image);
}

static void release_data(struct image *image)
{
	if (image->mapped)
		munmap(image->data, image->size);
	else
		free(image->data);
	image->mapped = false;
}

/* Kernel modules are installed compressed. Damage leaves something that is not ELF. */
static void decompress_file(struct image *image)
{
	struct outbuf out = { 0 };

	if (!decompress(image->data, image->size, DECOMPRESSED_MAX, &out))
		out.size = 0;
	release_data(image);
	image->size = out.size;
	image->data = out_detach(&out);
}

struct error *image_open(int fd, const char *path, bool copy, struct image **result)
{
	struct image *image;
	struct stat status;
	size_t size;
	char *data;

	if (fstat(fd, &status))
		return error_errno(errno, "cannot read %s", path);
	size = (size_t)status.st_size;
	if (size < sizeof(Elf32_Ehdr))
		return error_new("%s is not an ELF file", path);
	if (copy) {
		struct error *error = read_fd(fd, size, &data, &size);

		if (error)
			return error_context(error, "%s", path);
	} else {
		/* Writable, because libelf edits section headers in place. */
		data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, fd, 0);
		if (data == MAP_FAILED)
			return error_errno(errno, "cannot map %s", path);
	}
	image = image_new(path, data, size);
	image->mapped = !copy;
	image->status = status;
	if (is_compressed(data, size) && strstr(path, ".ko."))
		decompress_file(image);
	return parse(image, result);
}

void image_free(struct image *image)
{
	if (!image)
		return;
	dwarf_cfi_end(image->eh_frame);
	dwarf_end(image->dwarf);
	elf_end(image->elf);
	map_for_each(slot, &image->expansions)
		expansion_free(slot->pointer);
	map_release(&image->expansions);
	vec_release(&image->loads);
	vec_release(&image->plts);
	release_data(image);
	descriptor_drop(image->budget, &image->fd);
	free(image->path);
	free(image);
}

void image_watch(struct image *image, int fd, struct descriptor_budget *budget)
{
	image->budget = budget;
	image->fd = descriptor_keep(budget, fd);
}

bool image_file_changed(const struct image *image)
{
	const struct stat *then = &image->status;
	struct stat now;

	if (image->fd >= 0 ? fstat(image->fd, &now) : stat(image->path, &now))
		return false;
	if (now.st_dev != then->st_dev || now.st_ino != then->st_ino)
		return false;
	if (now.st_size != then->st_size)
		return true;
	if (now.st_mtim.tv_sec == then->st_mtim.tv_sec &&
	    now.st_mtim.tv_nsec == then->st_mtim.tv_nsec)
		return false;
	/* It may only have been touched. The mapping shows the build id that it has now. */
	return !image->mapped || !image->build_id.size ||
	       memcmp(image->build_id_bytes, image->build_id.bytes, image->build_id.size) != 0;
}

bool image_is_linked(const struct image *image)
{
	struct stat now;

	return !(image->fd >= 0 ? fstat(image->fd, &now) : stat(image->path, &now)) &&
	       now.st_nlink && now.st_dev == image->status.st_dev &&
	       now.st_ino == image->status.st_ino;
}

bool image_usable(struct image *image)
{
	u64 now = monotonic_now();

	if (image && image->mapped && !image->overwritten && now >= image->next_check) {
		image->overwritten = image_file_changed(image);
		image->next_check = now + CHECK_INTERVAL;
	}
	return image && !image->overwritten;
}

const char *image_section_name(const struct image *image, const GElf_Shdr *header)
{
	const char *name = NULL;
	size_t names;

	if (!elf_getshdrstrndx(image->elf, &names))
		name = elf_strptr(image->elf, names, header->sh_name);
	return name ? name : "";
}

Elf_Scn *image_section(const struct image *image, const char *name, GElf_Shdr *header)
{
	Elf_Scn *section = NULL;
	GElf_Shdr unwanted;

	if (!header)
		header = &unwanted;
	while ((section = elf_nextscn(image->elf, section)))
		if (gelf_getshdr(section, header) && header->sh_type != SHT_NOBITS &&
		    header->sh_size && !strcmp(image_section_name(image, header), name))
			break;
	return section;
}

bool image_is_swapped(const struct image *image)
{
	return (image->header.e_ident[EI_DATA] == ELFDATA2MSB) !=
	       (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
}

struct cursor image_section_bytes(const struct image *image, const char *name)
{
	Elf_Scn *section = image_section(image, name, NULL);
	Elf_Data *data = section ? elf_rawdata(section, NULL) : NULL;
	struct cursor bytes = { 0 };

	if (data && data->d_buf)
		bytes = cursor_over(data->d_buf, data->d_size);
	bytes.swap = image_is_swapped(image);
	return bytes;
}

bool image_address(const struct image *image, u64 offset, u64 *address)
{
	vec_for_each(load, &image->loads) {
		if (offset >= load->p_offset && offset - load->p_offset < load->p_filesz) {
			*address = offset - load->p_offset + load->p_vaddr;
			return true;
		}
	}
	return false;
}

struct build_id build_id_in_notes(const void *notes, size_t size)
{
	struct cursor cursor = cursor_over(notes, size);

	while (cursor.left) {
		u64 name_size = cursor_u32(&cursor), id_size = cursor_u32(&cursor);
		u32 type = cursor_u32(&cursor);
		const char *name = cursor_bytes(&cursor, ALIGN_UP(name_size, 4));
		const void *id = cursor_bytes(&cursor, ALIGN_UP(id_size, 4));

		if (!cursor.overrun && type == NT_GNU_BUILD_ID && name_size == sizeof("GNU") &&
		    !memcmp(name, "GNU", name_size))
			return build_id_from(id, id_size);
	}
	return (struct build_id){ 0 };
}

struct build_id build_id_of_file(int fd)
{
	struct build_id id = { 0 };
	struct image *image = NULL;

	error_free(image_open(fd, "", false, &image));
	if (image)
		id = image->build_id;
	image_free(image);
	return id;
}
