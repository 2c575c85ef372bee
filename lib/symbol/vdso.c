/* The vDSO, which has no file: the kernel maps the same image into every process of one ABI. */
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <sys/auxv.h>

#include "state.h"
#include "tpprof/symbol/elf.h"

#define VDSO_SIZE_MAX MIB

struct image *vdso_of_self(void)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);
	struct image *image = NULL;
	size_t size;

	if (!header)
		return NULL;
	size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
	error_free(image_from_memory(mem_dup(header, size), size, "[vdso]", &image));
	return image;
}

struct image *vdso_of_process(s32 pid, u64 start, u64 end)
{
	struct image *image = NULL;
	u64 size = end - start;
	char path[32], *bytes;
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/mem", pid);
	fd = size <= VDSO_SIZE_MAX ? open(path, O_RDONLY | O_CLOEXEC) : -1;
	if (fd < 0)
		return NULL;
	bytes = mem_alloc(size);
	if (pread(fd, bytes, size, (off_t)start) == (ssize_t)size)
		error_free(image_from_memory(bytes, size, "[vdso]", &image));
	else
		free(bytes);
	close(fd);
	return image;
}

struct build_id build_id_of_vdso(void)
{
	struct image *image = vdso_of_self();
	struct build_id id = image ? image->build_id : (struct build_id){ 0 };

	image_free(image);
	return id;
}
