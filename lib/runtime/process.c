/* A process's memory, and the symbols that its files export. */
#include "process.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "tpprof/base/file.h"
#include "tpprof/symbol/elf.h"

bool process_read(s32 pid, void *to, size_t size, u64 address)
{
	struct iovec local = { to, size }, remote = { (void *)(uintptr_t)address, size };
	ssize_t copied = process_vm_readv(pid, &local, 1, &remote, 1, 0);

	if (copied >= 0 && (size_t)copied < size)
		errno = EFAULT;
	return (size_t)copied == size;
}

static bool is_mapped_file(int fd, const struct mmap_record *mmap)
{
	struct build_id found;
	struct stat status;

	if (!mmap->build_id.size)
		return !fstat(fd, &status) && status.st_ino == mmap->inode;
	found = build_id_of_file(fd);
	return !memcmp(found.bytes, mmap->build_id.bytes, sizeof(found.bytes));
}

/* An upgrade may have deleted it, and a short process may be gone already. */
static int open_mapped_file(const struct mmap_record *mmap)
{
	char *paths[] = {
		mem_printf("/proc/%d/root%s", mmap->pid, mmap->path),
		mem_printf("/proc/%d/map_files/%llx-%llx", mmap->pid, mmap->start,
			   mmap->start + mmap->length),
		mem_printf("/proc/%d/exe", mmap->pid),
		mem_strdup(mmap->path),
	};
	int found = -1;

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		int fd = found < 0 ? open_regular(AT_FDCWD, paths[i]) : -1;

		if (fd >= 0 && is_mapped_file(fd, mmap))
			found = fd;
		else if (fd >= 0)
			close(fd);
		free(paths[i]);
	}
	return found;
}

bool mapped_elf_open(struct mapped_elf *file, const struct mmap_record *mmap)
{
	GElf_Phdr load;

	*file = (struct mapped_elf){ .fd = open_mapped_file(mmap) };
	if (file->fd < 0)
		return false;
	elf_version(EV_CURRENT);
	file->elf = elf_begin(file->fd, ELF_C_READ, NULL);
	if (gelf_getclass(file->elf) != ELFCLASS64)
		return false;
	for (int i = 0; gelf_getphdr(file->elf, i, &load); i++)
		if (load.p_type == PT_LOAD && load.p_flags & PF_X &&
		    load.p_offset < mmap->offset + mmap->length &&
		    mmap->offset < load.p_offset + load.p_filesz) {
			file->bias = mmap->start - mmap->offset + load.p_offset - load.p_vaddr;
			return true;
		}
	return false;
}

void mapped_elf_close(struct mapped_elf *file)
{
	elf_end(file->elf);
	if (file->fd >= 0)
		close(file->fd);
}

void mapped_elf_find(const struct mapped_elf *file, const char *const *names, size_t count,
		     u64 *addresses)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header = { 0 };
	GElf_Sym symbol;
	Elf_Data *data;

	memset(addresses, 0, count * sizeof(*addresses));
	while (header.sh_type != SHT_DYNSYM)
		if (!gelf_getshdr(section = elf_nextscn(file->elf, section), &header))
			return;
	data = elf_getdata(section, NULL);
	for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
		const char *name = elf_strptr(file->elf, header.sh_link, symbol.st_name) ?: "";

		for (size_t j = 0; j < count; j++)
			if (!strcmp(name, names[j]))
				addresses[j] = symbol.st_shndx == SHN_UNDEF
						       ? SYMBOL_IMPORTED
						       : symbol.st_value + file->bias;
	}
}

bool mapped_elf_read(const struct mapped_elf *file, void *to, size_t size, u64 address)
{
	GElf_Phdr load;

	for (int i = 0; gelf_getphdr(file->elf, i, &load); i++) {
		u64 offset = address - file->bias - load.p_vaddr;

		if (load.p_type == PT_LOAD && offset < load.p_filesz)
			return pread(file->fd, to, size, (off_t)(load.p_offset + offset)) ==
			       (ssize_t)size;
	}
	return false;
}
