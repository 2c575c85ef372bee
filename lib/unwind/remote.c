/* Shows libunwind's remote API a process made of one frame, the stack copy and one .eh_frame. */
#include "remote.h"

#include <libunwind.h>

/* Exported for remote unwinders, but in no header. */
#define search_unwind_table UNW_OBJ(dwarf_search_unwind_table)
int search_unwind_table(unw_addr_space_t space, unw_word_t pc, unw_dyn_info_t *table,
			unw_proc_info_t *procedure, int need_unwind_info, void *argument);

/* Where the search table pretends to be: no process has anything there. */
#define TABLE_ADDRESS ((unw_word_t)(1ULL << 62))
/* An expression can loop, and libunwind reads each byte of it anew. */
#define READS_ALLOWED 100000

struct remote {
	unw_addr_space_t space;
};

struct remote_request {
	const struct code_image *image;
	u64 bias;
	struct stack_copy *stack;
	const struct unwind_frame *frame;
	size_t reads;
	bool searching;
	/* libunwind hides a failure behind guesses of its own, so these keep track. */
	bool found, off_copy, lost_register;
};

static int find_procedure(unw_addr_space_t space, unw_word_t pc, unw_proc_info_t *procedure,
			  int need_unwind_info, void *argument)
{
	struct remote_request *request = argument;
	const struct code_image *image = request->image;
	unw_dyn_info_t table = {
		.start_ip = pc,
		.end_ip = pc + 1,
		.format = UNW_INFO_FORMAT_REMOTE_TABLE,
		.u.rti.segbase = image->eh_frame_bytes.address + request->bias,
		.u.rti.table_data = TABLE_ADDRESS,
		.u.rti.table_len =
			image->fde_table.count * sizeof(struct fde_entry) / sizeof(unw_word_t),
	};
	int result;

	if (table.end_ip < pc)
		return -UNW_ENOINFO;
	request->searching = true;
	result = search_unwind_table(space, pc, &table, procedure, need_unwind_info, request);
	request->searching = false;
	request->found |= result >= 0;
	return result;
}

static void put_procedure(UNUSED unw_addr_space_t space, UNUSED unw_proc_info_t *procedure,
			  UNUSED void *argument)
{
}

static int find_dynamic_list(UNUSED unw_addr_space_t space, UNUSED unw_word_t *address,
			     UNUSED void *argument)
{
	return -UNW_ENOINFO;
}

/* libunwind reads aligned words, which may stick out at either end. */
static bool read_overlap(const void *bytes, u64 start, u64 size, u64 address, unw_word_t *word)
{
	bool any = false;

	for (size_t i = 0; i < sizeof(*word); i++) {
		if (address + i - start < size) {
			((u8 *)word)[i] = ((const u8 *)bytes)[address + i - start];
			any = true;
		}
	}
	return any;
}

static int access_memory(UNUSED unw_addr_space_t space, unw_word_t address, unw_word_t *word,
			 int write, void *argument)
{
	struct remote_request *request = argument;
	const struct code_image *image = request->image;
	const struct code *cfi = &image->eh_frame_bytes;
	u64 value;

	if (write || ++request->reads > READS_ALLOWED)
		return -UNW_EINVAL;
	*word = 0;
	if (read_overlap(cfi->bytes, cfi->address + request->bias, cfi->size, address, word) ||
	    read_overlap(image->fde_table.items, TABLE_ADDRESS,
			 image->fde_table.count * sizeof(struct fde_entry), address, word))
		return 0;
	/* The search also fetches the address of a personality routine, which nothing will call. */
	if (request->searching)
		return 0;
	if (request->off_copy || !stack_read(request->stack, address, &value)) {
		request->off_copy = true;
		return -UNW_EINVAL;
	}
	*word = value;
	return 0;
}

/* On x86-64 libunwind numbers registers as DWARF does. */
static int access_register(UNUSED unw_addr_space_t space, unw_regnum_t reg, unw_word_t *value,
			   int write, void *argument)
{
	struct remote_request *request = argument;
	const struct unwind_frame *frame = request->frame;
	u8 pc = request->image->machine->pc;

	if (write || reg < 0 || reg > pc || !frame_knows(frame, (u8)reg)) {
		request->lost_register = true;
		return -UNW_EBADREG;
	}
	/* It takes every first frame for an interrupted one. */
	*value = frame->registers[reg] - (reg == pc && !frame->interrupted);
	return 0;
}

static int access_float(UNUSED unw_addr_space_t space, UNUSED unw_regnum_t reg,
			UNUSED unw_fpreg_t *value, UNUSED int write, UNUSED void *argument)
{
	return -UNW_EBADREG;
}

struct remote *remote_new(void)
{
	unw_accessors_t accessors = {
		.find_proc_info = find_procedure,
		.put_unwind_info = put_procedure,
		.get_dyn_info_list_addr = find_dynamic_list,
		.access_mem = access_memory,
		.access_reg = access_register,
		.access_fpreg = access_float,
	};
	unw_addr_space_t space = unw_create_addr_space(&accessors, 0);
	struct remote *remote;

	if (!space)
		return NULL;
	/* Its cache goes by address, which means nothing from one process to the next. */
	unw_set_caching_policy(space, UNW_CACHE_NONE);
	remote = mem_new(struct remote);
	remote->space = space;
	return remote;
}

void remote_free(struct remote *remote)
{
	if (remote)
		unw_destroy_addr_space(remote->space);
	free(remote);
}

enum step remote_step(struct remote *remote, struct code_image *image, u64 bias,
		      struct stack_copy *stack, const struct unwind_frame *frame,
		      struct unwind_frame *caller)
{
	struct remote_request request = { image, bias, stack, .frame = frame };
	const struct machine *machine = image->machine;
	u64 wanted = machine->callee_saved | REGISTER_BIT(machine->sp) | REGISTER_BIT(machine->pc);
	unw_cursor_t cursor;
	unw_word_t value;
	int stepped;

	if (unwind_arch_native() != UNWIND_X86_64 || machine->elf_machine != EM_X86_64 ||
	    !code_image_load_fde_table(image) || unw_init_remote(&cursor, remote->space, &request))
		return STEP_UNKNOWN;
	stepped = unw_step(&cursor);
	if (request.off_copy)
		return STEP_OFF_COPY;
	if (stepped <= 0 || !request.found || request.lost_register ||
	    request.reads > READS_ALLOWED)
		return STEP_UNKNOWN;
	*caller = (struct unwind_frame){ 0 };
	for (u8 reg = 0; reg <= machine->pc; reg++) {
		request.off_copy = false;
		if (wanted & REGISTER_BIT(reg) && !unw_get_reg(&cursor, reg, &value))
			frame_set(caller, reg, value);
	}
	return frame_knows(caller, machine->pc) ? STEP_DONE : STEP_UNKNOWN;
}
