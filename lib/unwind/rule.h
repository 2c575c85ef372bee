/* How to get from a frame at one address to its caller's. */
#pragma once

#include "machine.h"

/* A base for places: the canonical frame address, which is the caller's stack pointer. */
#define REGISTER_CFA REGISTER_COUNT

/* Where a value is: @base + @offset, or with @load the word at that address, plus @addend. */
struct saved_place {
	s32 offset;
	s16 addend;
	u8 base;
	bool load;
};

struct save {
	struct saved_place place;
	u32 reg;
};

enum rule_kind {
	RULE_PLAIN,      /* CFA = register + offset, and all else is loaded from CFA + offset */
	RULE_GENERAL,    /* any places */
	RULE_INFERRED,   /* any places, read from the instructions: check where they lead */
	RULE_LIBUNWIND,  /* there is CFI, but places cannot express it */
	RULE_NO_CFI,     /* only the frame pointer can help */
	RULE_UNREADABLE, /* the same, but what it skips is unknown */
	RULE_ROOT,
};

/* Rules are interned up to their last save, so they have no padding. */
struct rule {
	u8 kind;
	u8 save_count;
	bool is_signal_frame;   /* its caller was interrupted, not making a call */
	bool has_frame_record;  /* fp points at the caller's fp and the return address */
	bool is_return_site;    /* it follows a call, or is a trampoline, or the code is unknown */
	bool is_trampoline;     /* a return address that is the first byte of its function */
	bool follows_clone;     /* a root in the child, where the system call's result is 0 */
	bool ends_at_null_fp;   /* a root if the frame pointer is 0 */
	bool is_past_end;       /* the pc follows the last instruction of its function */
	bool caller_is_in_link; /* the link register has the caller, and no frame record does yet */
	u8 unused[2];
	s32 lowest; /* RULE_PLAIN loads only from CFA + @lowest, for @span bytes */
	u64 span, saved_mask;
	struct saved_place cfa, return_address;
	struct save saves[REGISTER_COUNT];
};

static inline struct saved_place place_saved_at(u8 base, s32 offset)
{
	return (struct saved_place){ .base = base, .offset = offset, .load = true };
}

/* Each register may be added once. */
static inline void rule_add_save(struct rule *rule, u8 reg, struct saved_place place)
{
	rule->saves[rule->save_count++] = (struct save){ place, reg };
	rule->saved_mask |= REGISTER_BIT(reg);
}

/* Where @rule finds the caller's @reg, or NULL. */
static inline const struct saved_place *rule_find_save(const struct rule *rule, u8 reg)
{
	for (u8 i = 0; i < rule->save_count; i++)
		if (rule->saves[i].reg == reg)
			return &rule->saves[i].place;
	return NULL;
}
