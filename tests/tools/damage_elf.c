/*
 * Names, finds lines for and unwinds from damaged copies of a program, which must only survive:
 *
 *	damage_elf PROGRAM FIRST_SEED COUNT
 *
 * Prints how many of the copies still gave names, lines and callers.
 */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tpprof/base/file.h"
#include "tpprof/symbol/elf.h"
#include "tpprof/unwind/unwind.h"

#define PLACES 48
#define EDITS_MAX 12
#define STACK_WORDS 64
#define LOAD_ADDRESS 0x10000000

struct part {
	u64 offset, size;
};

struct subject {
	char *bytes;
	size_t size;
	VEC(struct part) parts; /* the headers, and each section */
	VEC(struct part) code;
	bool is_32_bit;
	unsigned seed;
	unsigned named, with_lines, unwound;
};

static u64 below(struct subject *subject, u64 limit)
{
	return (u64)rand_r(&subject->seed) % limit;
}

static void find_parts(struct subject *subject)
{
	Elf *elf = elf_memory(subject->bytes, subject->size);
	GElf_Ehdr file = { 0 };
	GElf_Shdr header;

	gelf_getehdr(elf, &file);
	subject->is_32_bit = file.e_ident[EI_CLASS] == ELFCLASS32;
	vec_push(&subject->parts,
		 (struct part){ 0, file.e_phoff + (u64)file.e_phnum * file.e_phentsize });
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS ||
		    !header.sh_size)
			continue;
		vec_push(&subject->parts,
			 (struct part){ file.e_shoff + elf_ndxscn(section) * file.e_shentsize,
					file.e_shentsize });
		vec_push(&subject->parts, (struct part){ header.sh_offset, header.sh_size });
		if (header.sh_flags & SHF_EXECINSTR)
			vec_push(&subject->code, vec_last(&subject->parts));
	}
	elf_end(elf);
}

static u64 somewhere_in(struct subject *subject, const struct part *parts, size_t count)
{
	const struct part *part = &parts[below(subject, count)];

	return part->offset + below(subject, part->size);
}

static int damaged_copy(struct subject *subject)
{
	static const u8 edges[] = { 0, 1, 0x7f, 0x80, 0xff };
	char *bytes = mem_dup(subject->bytes, subject->size);
	int fd = memfd_create("damaged", 0);

	for (u64 edits = 1 + below(subject, EDITS_MAX); edits; edits--) {
		u64 at = somewhere_in(subject, subject->parts.items, subject->parts.count);
		u64 length = 1 << below(subject, 4);

		if (below(subject, 2))
			bytes[at] = (char)below(subject, 256);
		else
			memset(bytes + at, edges[below(subject, sizeof(edges))],
			       MIN(length, subject->size - at));
	}
	if (write_all(fd, bytes,
		      below(subject, 32) ? subject->size : below(subject, subject->size)))
		abort();
	free(bytes);
	return fd;
}

static bool find_mapping(void *binary, u64 address, struct unwind_mapping *mapping)
{
	*mapping = (struct unwind_mapping){ binary, LOAD_ADDRESS, 2ULL * LOAD_ADDRESS, 0 };
	return address >= mapping->start && address < mapping->end;
}

static bool finds_a_caller(struct subject *subject, struct unwinder *unwinder,
			   struct binary *binary, u64 offset)
{
	struct unwind_input input = { UNWIND_X86_64, .max_frames = STACK_WORDS,
				      .find_mapping = find_mapping, .context = binary };
	u64 stack[STACK_WORDS], ips[STACK_WORDS];
	struct blocked_record blocked = {
		.ip = LOAD_ADDRESS + offset,
		.sp = 4ULL * LOAD_ADDRESS,
		.compat = subject->is_32_bit,
		.stack = (const void *)stack,
		.stack_size = sizeof(stack),
	};
	u32 count;

	for (size_t i = 0; i < STACK_WORDS; i++)
		stack[i] = LOAD_ADDRESS +
			   somewhere_in(subject, subject->code.items, subject->code.count);
	unwind_blocked(unwinder, &input, &blocked, ips, &count);
	return count > 1;
}

static void examine(struct subject *subject, int fd)
{
	struct binaries *binaries =
		binaries_new(&(struct binaries_options){ .same_machine = true });
	char *path = mem_printf("/proc/self/fd/%d", fd);
	struct binary *binary = binaries_get(binaries, &(struct binary_id){ .path = path });
	bool named = false, with_lines = false, unwound = false;
	struct unwinder *unwinder = unwinder_new();
	struct outbuf names = { 0 };

	for (int i = 0; i < PLACES; i++) {
		u64 offset = somewhere_in(subject, subject->code.items, subject->code.count);
		const struct source_frame *frames;
		struct symbol symbol;

		named |= binary_symbol(binary, offset, &symbol);
		with_lines |= binary_source(binary, offset, &frames) != 0;
		unwound |= finds_a_caller(subject, unwinder, binary, offset);
		binary_note(binary, offset);
	}
	binaries_write_names(binaries, &names);
	subject->named += named;
	subject->with_lines += with_lines;
	subject->unwound += unwound;
	out_release(&names);
	unwinder_free(unwinder);
	binaries_free(binaries);
	free(path);
	close(fd);
}

int main(int argc, char **argv)
{
	struct subject subject = { 0 };
	unsigned long first, count;

	if (argc != 4)
		return 2;
	first = strtoul(argv[2], NULL, 10);
	count = strtoul(argv[3], NULL, 10);
	error_free(read_file(argv[1], GIB, &subject.bytes, &subject.size));
	elf_version(EV_CURRENT);
	find_parts(&subject);
	for (unsigned long seed = first; subject.code.count && seed < first + count; seed++) {
		fprintf(stderr, "\rseed %lu", seed);
		subject.seed = (unsigned)seed;
		examine(&subject, damaged_copy(&subject));
	}
	printf("{\"named\": %u, \"with_lines\": %u, \"unwound\": %u}\n", subject.named,
	       subject.with_lines, subject.unwound);
	vec_release(&subject.parts);
	vec_release(&subject.code);
	free(subject.bytes);
	return 0;
}
