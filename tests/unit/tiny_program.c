/* A process whose one binary is made up on the spot. */
#include "tiny_program.h"

#include <elf.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tpprof/base/file.h"

#define LOAD_ADDRESS 0x400000
#define CODE_OFFSET (TINY_CODE - LOAD_ADDRESS)
#define EH_FRAME_OFFSET (CODE_OFFSET + TINY_CODE_SIZE)

static const char section_names[] = "\0.shstrtab\0.eh_frame";

static const struct {
	u16 machine;
	u8 cie[16]; /* from the version on; the zeros at the end are DW_CFA_nop */
} targets[] = {
	[UNWIND_X86_64] = { EM_X86_64,
			    { 1, 'z', 'R', 0, 1, 0x78, 16, 1, 0x1b, 0x0c, 7, 8, 0x90, 1 } },
	[UNWIND_I386] = { EM_386, { 1, 'z', 'R', 0, 1, 0x7c, 8, 1, 0x1b, 0x0c, 4, 4, 0x88, 1 } },
	[UNWIND_ARM64] = { EM_AARCH64, { 1, 'z', 'R', 0, 1, 0x78, 30, 1, 0x1b, 0x0c, 31, 0 } },
};

void tiny_add_fde(struct tiny_program *program, u64 address, u32 size, const void *instructions,
		  size_t length)
{
	struct outbuf *out = &program->eh_frame;
	size_t padded = ALIGN_UP(length + 1, 4);

	if (!out->size) {
		put_u32(out, 4 + sizeof(targets[0].cie));
		put_u32(out, 0);
		out_bytes(out, targets[program->arch].cie, sizeof(targets[0].cie));
	}
	put_u32(out, (u32)(12 + padded));
	put_u32(out, (u32)out->size);
	put_u32(out, (u32)(address - (LOAD_ADDRESS + EH_FRAME_OFFSET + out->size)));
	put_u32(out, size);
	out_char(out, 0);
	out_bytes(out, instructions, length);
	out_repeat(out, 0, (long)(padded - length - 1));
}

static void write_elf(const struct tiny_program *program, struct outbuf *out)
{
	struct {
		Elf64_Ehdr file;
		Elf64_Phdr segment;
		Elf64_Shdr sections[3];
		char names[sizeof(section_names)];
	} headers = {
		.file = { { ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
			  ET_EXEC,
			  targets[program->arch].machine,
			  EV_CURRENT,
			  program->entry,
			  .e_phoff = sizeof(Elf64_Ehdr),
			  .e_shoff = sizeof(Elf64_Ehdr) + sizeof(Elf64_Phdr),
			  .e_ehsize = sizeof(Elf64_Ehdr),
			  .e_phentsize = sizeof(Elf64_Phdr),
			  .e_phnum = 1,
			  .e_shentsize = sizeof(Elf64_Shdr),
			  .e_shnum = 3,
			  .e_shstrndx = 1 },
		.segment = { PT_LOAD, PF_R | PF_X, CODE_OFFSET, TINY_CODE, TINY_CODE,
			     TINY_CODE_SIZE, TINY_CODE_SIZE, TINY_CODE_SIZE },
		.sections[1] = { 1, SHT_STRTAB, .sh_offset = offsetof(__typeof__(headers), names),
				 .sh_size = sizeof(section_names) },
		.sections[2] = { 11, SHT_PROGBITS, SHF_ALLOC, LOAD_ADDRESS + EH_FRAME_OFFSET,
				 EH_FRAME_OFFSET, .sh_size = program->eh_frame.size },
	};

	memcpy(headers.names, section_names, sizeof(section_names));
	out_bytes(out, &headers, sizeof(headers));
	out_repeat(out, 0, (long)(CODE_OFFSET - out->size));
	out_bytes(out, program->code, TINY_CODE_SIZE);
	out_bytes(out, program->eh_frame.data, program->eh_frame.size);
}

void tiny_load(struct tiny_program *program)
{
	struct outbuf file = { 0 };
	char path[64];

	write_elf(program, &file);
	program->fd = memfd_create("tiny", MFD_CLOEXEC);
	if (program->fd < 0 || write_all(program->fd, file.data, file.size))
		abort();
	out_release(&file);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", program->fd);
	program->binaries = binaries_new(&(struct binaries_options){ .same_machine = true });
	program->binary = binaries_get(program->binaries, &(struct binary_id){ .path = path });
}

void tiny_release(struct tiny_program *program)
{
	binaries_free(program->binaries);
	out_release(&program->eh_frame);
	close(program->fd);
}

static bool find_mapping(void *context, u64 address, struct unwind_mapping *mapping)
{
	const struct tiny_program *program = context;

	if (address >= TINY_GENERATED)
		*mapping =
			(struct unwind_mapping){ NULL, TINY_GENERATED, TINY_GENERATED + 4096, 0 };
	else
		*mapping = (struct unwind_mapping){ program->binary, TINY_CODE,
						    TINY_CODE + TINY_CODE_SIZE, CODE_OFFSET };
	return address >= mapping->start && address < mapping->end;
}

struct unwind_input tiny_input(struct tiny_program *program)
{
	return (struct unwind_input){
		.arch = program->arch,
		.regs.abi = program->arch == UNWIND_I386 ? PERF_SAMPLE_REGS_ABI_32
							 : PERF_SAMPLE_REGS_ABI_64,
		.regs.mask = unwind_register_mask(program->arch),
		.find_mapping = find_mapping,
		.context = program,
	};
}
