/*
 * Prints stacks for script and trace. The same stacks recur, so the text of each frame and each
 * stack is made once, kept, and copied from then on.
 */
#pragma once

#include "tpprof/replay/replay.h"

struct stack_text;

/* What is shown of a frame. JSON has all of it. */
struct frame_style {
	bool json;
	bool address, symbol, offset, dso, source_line;
	bool brief; /* files without their directories, and where in them nameless code is */
};

struct stack_text *stack_text_new(struct stacks *stacks, const struct frame_style *style);
void stack_text_free(struct stack_text *text);
/* Drops the text that is kept, as is needed after stacks_renew(). */
void stack_text_forget(struct stack_text *text);

/* The stack of the current record: a line a frame, innermost first, or a JSON array. */
void print_record_stack(struct stack_text *text, struct replay *replay, struct outbuf *out);
/* Only where @record itself was: the rest of a line, without its end, or a JSON array. */
void print_record_place(struct stack_text *text, struct replay *replay,
			const struct replay_record *record, struct outbuf *out);
/* The same as print_record_stack() for a stack whose record has passed, so without addresses. */
void print_stack(struct stack_text *text, u32 stack, struct outbuf *out);
