/*
 * Runs a function's remaining instructions in the abstract. Each register holds "what register R
 * held at the start, plus N", or the word at such an address, or something unknown. At a RET, that
 * says where the caller's registers are. The encodings are in Arm's reference manual, chapter C4.
 */
#include "arm64_infer.h"

#define FIRST_CALLEE_SAVED 19
#define FP 29
#define LINK 30
#define SP 31 /* in an address, or in ADD and SUB; elsewhere 31 is the zero register */

#define STEPS_MAX 1024
#define FORKS_MAX 16
#define STORES_MAX 16
#define PROLOGUE_LONGEST 32    /* instructions */
#define THREAD_START_LONGEST 4 /* likewise */
#define ENTRY_LONGEST 256      /* bytes */

#define SVC 0xd4000001
#define CMP_X0_ZERO 0xf100001f
#define MOV_X8_EXIT 0xd2800ba8
#define NOP 0xd503201f

/* 0, which is an undefined instruction, where there is no code. */
static u32 fetch(const struct code_image *image, u64 address)
{
	struct code code = code_image_at(image, address);

	return code.size >= 4 ? load_u32(code.bytes) : 0;
}

static u32 bits(u32 word, int lowest, int count)
{
	return word >> lowest & ((1U << count) - 1);
}

static s32 signed_bits(u32 word, int lowest, int count)
{
	u32 sign = 1U << (count - 1);

	return (s32)(bits(word, lowest, count) ^ sign) - (s32)sign;
}

enum flow {
	FLOW_ON,
	FLOW_CALL,
	FLOW_JUMP,
	FLOW_BRANCH, /* jumps, or goes on */
	FLOW_JUMP_INDIRECT,
	FLOW_RETURN,
	FLOW_TRAP,
};

/* @distance is set for a jump and a branch. The forms that check a signature are included. */
static enum flow flow_of(u32 word, s32 *distance)
{
	if ((word & 0x7c000000) == 0x14000000) { /* B, BL */
		*distance = 4 * signed_bits(word, 0, 26);
		return word >> 31 ? FLOW_CALL : FLOW_JUMP;
	}
	if (word >> 24 == 0x54 || (word & 0x7c000000) == 0x34000000) { /* B.cond, CBZ, TBZ */
		*distance = 4 * signed_bits(word, 5, word & 1U << 25 ? 14 : 19);
		return FLOW_BRANCH;
	}
	if (word == 0xd65f03c0 || (word & ~0x400U) == 0xd65f0bff)
		return FLOW_RETURN;
	if ((word & 0xfe000000) == 0xd6000000)
		return bits(word, 21, 3) == 1 ? FLOW_CALL : FLOW_JUMP_INDIRECT;
	return !(word >> 16) || (word & 0xffe0001f) == 0xd4200000 ? FLOW_TRAP : FLOW_ON;
}

static const struct saved_place unknown = { .base = REGISTER_NONE };

struct store {
	struct saved_place slot, value;
};

/* One way through the code, as far as @pc. */
struct arm64_path {
	u64 pc;
	struct saved_place registers[SP + 1];
	struct store stores[STORES_MAX];
	size_t store_count;
	bool left_function; /* it has run into the prologue of another */
};

static struct saved_place plus(struct saved_place place, s32 amount)
{
	s64 sum = (s64)place.offset + amount;

	if (place.base == REGISTER_NONE || place.load || sum != (s32)sum)
		return unknown;
	place.offset = (s32)sum;
	return place;
}

static struct store *find_store(struct arm64_path *path, struct saved_place slot)
{
	for (struct store *store = path->stores; store < path->stores + path->store_count; store++)
		if (store->slot.base == slot.base && store->slot.offset == slot.offset)
			return store;
	return NULL;
}

/* Only the registers that a caller relies on are followed through memory. */
static void transfer(struct arm64_path *path, u32 reg, struct saved_place slot, bool is_load)
{
	struct store *store = find_store(path, slot);
	bool on_stack = slot.base == SP || slot.base == FP;

	if (reg == SP)
		return;
	if (is_load) {
		slot.load = true;
		path->registers[reg] = store ? store->value : on_stack ? slot : unknown;
		return;
	}
	path->left_function |= reg == LINK && path->registers[LINK].base == REGISTER_NONE;
	if (!store && on_stack && reg >= FIRST_CALLEE_SAVED && path->store_count < STORES_MAX)
		store = &path->stores[path->store_count++];
	if (store)
		*store = (struct store){ slot, path->registers[reg] };
}

/* How the two bits of an access's mode read, for both single registers and pairs. */
#define POST_INDEX 1
#define PRE_INDEX 3

/* Gives the address of an access at @offset from its base, and moves the base if @mode says so. */
static struct saved_place address_of(struct arm64_path *path, u32 word, u32 mode, s32 offset)
{
	struct saved_place *base = &path->registers[bits(word, 5, 5)], before = *base;

	if (mode == POST_INDEX || mode == PRE_INDEX)
		*base = plus(before, offset);
	return plus(before, mode == POST_INDEX ? 0 : offset);
}

static void run_pair_access(struct arm64_path *path, u32 word)
{
	bool is_vector = bits(word, 26, 1), is_load = bits(word, 22, 1);
	s32 size = 4 << (is_vector ? word >> 30 : word >> 31);
	struct saved_place slot =
		address_of(path, word, bits(word, 23, 2), size * signed_bits(word, 15, 7));

	if (is_vector || size != 8)
		return;
	transfer(path, bits(word, 0, 5), slot, is_load);
	transfer(path, bits(word, 10, 5), plus(slot, 8), is_load);
}

static void run_single_access(struct arm64_path *path, u32 word)
{
	struct saved_place slot =
		bits(word, 24, 1)
			? address_of(path, word, 0, 8 * (s32)bits(word, 10, 12))
			: address_of(path, word, bits(word, 10, 2), signed_bits(word, 12, 9));

	if ((word & 0xfe800000) == 0xf8000000) /* of a whole general register */
		transfer(path, bits(word, 0, 5), slot, bits(word, 22, 1));
}

static bool is_add_immediate(u32 word)
{
	return (word & 0xbf800000) == 0x91000000; /* also SUB, and MOV to or from sp */
}

static bool may_write_sp(u32 word)
{
	bool adds_register = (word & 0x3fe00000) == 0x0b200000;
	bool masks = (word & 0x1f800000) == 0x12000000 && bits(word, 29, 2) != 3;

	return adds_register || masks;
}

static void run(struct arm64_path *path, u32 word)
{
	bool computes = (word & 0x1c000000) == 0x10000000 || (word & 0x0e000000) == 0x0a000000;
	u32 target = bits(word, 0, 5);

	if (is_add_immediate(word)) {
		s32 amount = (s32)(bits(word, 10, 12) << 12 * bits(word, 22, 1));

		path->registers[target] = plus(path->registers[bits(word, 5, 5)],
					       bits(word, 30, 1) ? -amount : amount);
	} else if ((word & 0x3a000000) == 0x28000000) {
		run_pair_access(path, word);
	} else if ((word & 0x3b000000) == 0x39000000 || (word & 0x3b200000) == 0x38000000) {
		run_single_access(path, word);
	} else if (computes && (target != SP || may_write_sp(word))) {
		path->registers[target] = unknown;
	}
}

static bool make_rule(const struct arm64_path *path, struct rule *rule)
{
	const struct saved_place *sp = &path->registers[SP], *fp = &path->registers[FP];
	const struct saved_place *link = &path->registers[LINK];

	if (sp->base == REGISTER_NONE || sp->load || (sp->base == SP && sp->offset < 0) ||
	    link->base == REGISTER_NONE)
		return false;
	rule->kind = RULE_INFERRED;
	rule->cfa = *sp;
	rule->return_address = *link;
	rule->has_frame_record = fp->load && link->load && fp->base == link->base &&
				 (s64)fp->offset + 8 == link->offset;
	for (u8 reg = FIRST_CALLEE_SAVED; reg <= FP; reg++) {
		const struct saved_place *value = &path->registers[reg];

		if (value->base != REGISTER_NONE &&
		    (value->base != reg || value->offset || value->load))
			rule_add_save(rule, reg, *value);
	}
	return true;
}

/* The search for a return: depth first, and through each instruction at most once. */
struct arm64_search {
	struct arm64_path forks[FORKS_MAX];
	size_t fork_count;
	u64 visited[STEPS_MAX];
	size_t visited_count;
};

static bool visit(struct arm64_search *search, u64 pc)
{
	for (size_t i = 0; i < search->visited_count; i++)
		if (search->visited[i] == pc)
			return false;
	if (search->visited_count == STEPS_MAX)
		return false;
	search->visited[search->visited_count++] = pc;
	return true;
}

/*
 * After a call that never returns, a path may run on into the next function. That shows when it
 * saves, or returns through, the link register that the call has spoilt.
 */
static bool reaches_return(const struct code_image *image, struct arm64_search *search,
			   struct arm64_path *path)
{
	while (!path->left_function && visit(search, path->pc)) {
		u32 word = fetch(image, path->pc);
		s32 distance = 0;
		enum flow flow = flow_of(word, &distance);

		if (flow == FLOW_RETURN || flow == FLOW_JUMP_INDIRECT || flow == FLOW_TRAP)
			return flow == FLOW_RETURN;
		if (flow == FLOW_ON)
			run(path, word);
		if (flow == FLOW_CALL)
			path->registers[LINK] = unknown;
		if (flow == FLOW_BRANCH && search->fork_count < FORKS_MAX) {
			search->forks[search->fork_count] = *path;
			search->forks[search->fork_count++].pc += distance;
		}
		path->pc += flow == FLOW_JUMP ? distance : 4;
	}
	return false;
}

bool arm64_infer(const struct code_image *image, u64 pc, bool interrupted, struct rule *rule)
{
	struct arm64_search search = { .forks = { { .pc = pc } }, .fork_count = 1 };

	for (u8 reg = 0; reg <= SP; reg++)
		search.forks[0].registers[reg] =
			reg < FIRST_CALLEE_SAVED ? unknown : (struct saved_place){ .base = reg };
	if (!interrupted)
		search.forks[0].registers[LINK] = unknown;
	while (search.fork_count) {
		struct arm64_path path = search.forks[--search.fork_count];

		if (reaches_return(image, &search, &path) && make_rule(&path, rule))
			return true;
	}
	return false;
}

bool arm64_is_in_prologue(const struct code_image *image, u64 pc)
{
	s32 distance;

	for (u64 at = pc; at < pc + 4ULL * PROLOGUE_LONGEST; at += 4) {
		u32 word = fetch(image, at);

		if (flow_of(word, &distance) != FLOW_ON)
			break;
		if (is_add_immediate(word) && bits(word, 0, 5) == FP && bits(word, 5, 5) == SP)
			return true;
	}
	return false;
}

bool arm64_follows_call(const struct code_image *image, u64 pc)
{
	s32 distance;

	return flow_of(fetch(image, pc - 4), &distance) == FLOW_CALL;
}

u64 arm64_branch_on_zero_result(const struct code_image *image, u64 pc)
{
	u64 start = pc - (fetch(image, pc - 4) == CMP_X0_ZERO ? 4 : 0);
	bool compares = fetch(image, start) == CMP_X0_ZERO;
	u64 branch = start + (compares ? 4 : 0);
	u32 word = fetch(image, branch);
	bool on_zero = compares ? (word & 0xff00001f) == 0x54000000  /* B.EQ */
				: (word & 0x7f00001f) == 0x34000000; /* CBZ x0 */

	if (fetch(image, start - 4) != SVC || !on_zero)
		return 0;
	return branch + 4LL * signed_bits(word, 5, 19);
}

bool arm64_runs_thread(const struct code_image *image, u64 pc)
{
	for (u64 at = pc; at < pc + 4ULL * THREAD_START_LONGEST; at += 4) {
		s32 distance;
		enum flow flow = flow_of(fetch(image, at), &distance);

		if (flow != FLOW_ON)
			return flow == FLOW_CALL && fetch(image, at + 4) == MOV_X8_EXIT &&
			       fetch(image, at + 8) == SVC;
	}
	return false;
}

u64 arm64_skip_landing_pad(const struct code_image *image, u64 pc)
{
	u32 word = fetch(image, pc);

	return word == NOP || (word & 0xffffff3f) == 0xd503241f ? pc + 4 : pc;
}

u64 arm64_entry_length(const struct code_image *image)
{
	for (u64 length = 4; length <= ENTRY_LONGEST; length += 4) {
		s32 distance;
		enum flow flow = flow_of(fetch(image, image->entry + length - 4), &distance);

		if (flow == FLOW_RETURN)
			break;
		if (flow == FLOW_JUMP || flow == FLOW_JUMP_INDIRECT)
			return length;
	}
	return 0;
}
