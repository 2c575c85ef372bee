/* Asks bpf(2) for the addresses and sizes of programs, which kallsyms has no sizes for. */
#include "bpf_programs.h"

#include <linux/bpf.h>
#include <linux/btf.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tpprof/base/cursor.h"
#include "tpprof/base/mem.h"

#define FUNCTIONS_MAX 512
#define NAME_SIZE 512

struct listed_program {
	struct bpf_prog_info info;
	u64 starts[FUNCTIONS_MAX];
	u32 sizes[FUNCTIONS_MAX];
	u8 tags[FUNCTIONS_MAX][BPF_TAG_SIZE];
	struct bpf_func_info types[FUNCTIONS_MAX];
	void *btf;
	u32 btf_size;
};

static int call_with_id(int command, u32 id, u32 *next)
{
	union bpf_attr attr;
	int result;

	memset(&attr, 0, sizeof(attr));
	attr.start_id = id;
	result = (int)syscall(SYS_bpf, command, &attr, sizeof(attr));
	if (next)
		*next = result ? 0 : attr.next_id;
	return result;
}

u32 bpf_next_program(u32 id)
{
	call_with_id(BPF_PROG_GET_NEXT_ID, id, &id);
	return id;
}

/* @command is the one that opens such an object. */
static bool get_info(int command, u32 id, void *info, size_t size)
{
	int fd = call_with_id(command, id, NULL);
	union bpf_attr attr;
	bool found;

	if (fd < 0)
		return false;
	memset(&attr, 0, sizeof(attr));
	attr.info.bpf_fd = (u32)fd;
	attr.info.info_len = (u32)size;
	attr.info.info = (uintptr_t)info;
	found = !syscall(SYS_bpf, BPF_OBJ_GET_INFO_BY_FD, &attr, sizeof(attr));
	close(fd);
	return found;
}

static void load_btf(struct listed_program *program)
{
	struct bpf_btf_info info = { 0 };
	u32 id = program->info.btf_id;

	if (!id || !get_info(BPF_BTF_GET_FD_BY_ID, id, &info, sizeof(info)))
		return;
	program->btf = mem_alloc(info.btf_size);
	info = (struct bpf_btf_info){ .btf = (uintptr_t)program->btf, .btf_size = info.btf_size };
	if (get_info(BPF_BTF_GET_FD_BY_ID, id, &info, sizeof(info)))
		program->btf_size = info.btf_size;
}

/* By the kind of a type: the bytes that follow it once, and those that follow for each member. */
static const struct {
	u8 once, each;
} type_tails[] = {
	[BTF_KIND_INT] = { 4, 0 },
	[BTF_KIND_ARRAY] = { 12, 0 },
	[BTF_KIND_STRUCT] = { 0, 12 },
	[BTF_KIND_UNION] = { 0, 12 },
	[BTF_KIND_ENUM] = { 0, 8 },
	[BTF_KIND_VAR] = { 4, 0 },
	[BTF_KIND_FUNC_PROTO] = { 0, 8 },
	[BTF_KIND_DATASEC] = { 0, 12 },
	[17] = { 4, 0 },  /* DECL_TAG, which older headers lack */
	[19] = { 0, 12 }, /* ENUM64, likewise */
};

/* "" if it is not known. */
static const char *type_name(const struct listed_program *program, u32 wanted)
{
	struct cursor types = cursor_over(program->btf, program->btf_size), strings = types;
	const struct btf_header *header = program->btf;

	if (program->btf_size < sizeof(*header))
		return "";
	cursor_bytes(&types, (u64)header->hdr_len + header->type_off);
	for (u32 id = 1; id < wanted && types.left; id++) {
		const struct btf_type *type = cursor_bytes(&types, sizeof(*type));
		u32 kind = type ? type->info >> 24 & 0x1f : UINT32_MAX;

		if (kind >= ARRAY_SIZE(type_tails))
			return "";
		cursor_bytes(&types, type_tails[kind].once +
					     type_tails[kind].each * BTF_INFO_VLEN(type->info));
	}
	cursor_bytes(&strings, (u64)header->hdr_len + header->str_off + cursor_u32(&types));
	return cursor_string(&strings);
}

static void format_name(const struct listed_program *program, u32 index, char name[NAME_SIZE])
{
	const struct bpf_prog_info *info = &program->info;
	const u8 *tag = index ? program->tags[index] : info->tag;
	const char *own = index ? "F" : info->name;

	if (index < info->nr_func_info)
		own = type_name(program, program->types[index].type_id);
	snprintf(name, NAME_SIZE, "bpf_prog_%02x%02x%02x%02x%02x%02x%02x%02x%s%s", tag[0], tag[1],
		 tag[2], tag[3], tag[4], tag[5], tag[6], tag[7], *own ? "_" : "", own);
}

void bpf_list_functions(u32 id, bpf_function_fn *found, void *context)
{
	struct listed_program *program = mem_new(struct listed_program);
	struct bpf_prog_info *info = &program->info;
	char name[NAME_SIZE];

	*info = (struct bpf_prog_info){
		.jited_ksyms = (uintptr_t)program->starts,
		.nr_jited_ksyms = FUNCTIONS_MAX,
		.jited_func_lens = (uintptr_t)program->sizes,
		.nr_jited_func_lens = FUNCTIONS_MAX,
		.prog_tags = (uintptr_t)program->tags,
		.nr_prog_tags = FUNCTIONS_MAX,
		.func_info = (uintptr_t)program->types,
		.func_info_rec_size = sizeof(*program->types),
		.nr_func_info = FUNCTIONS_MAX,
	};
	if (get_info(BPF_PROG_GET_FD_BY_ID, id, info, sizeof(*info)))
		load_btf(program);
	/* A program that is interpreted has no size, and a hidden address is 0. */
	for (u32 i = 0; i < FUNCTIONS_MAX && program->starts[i] && program->sizes[i]; i++) {
		format_name(program, i, name);
		found(context, id, program->starts[i], program->sizes[i], name);
	}
	free(program->btf);
	free(program);
}
