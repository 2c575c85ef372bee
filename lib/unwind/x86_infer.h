/* What x86 instructions tell about their frame where CFI is silent. */
#pragma once

#include "code_image.h"
#include "rule.h"

/*
 * These two fill a zeroed @rule, as RULE_INFERRED, for a frame that is about to run @pc. One
 * follows the code from there to a return, never running past @end after a call (0 if the
 * function's end is unknown). The other follows it from the function's @start to there.
 */
bool x86_infer_from_return(const struct code_image *image, u64 pc, u64 end, struct rule *rule);
bool x86_infer_from_start(const struct code_image *image, u64 start, u64 pc, struct rule *rule);

/* How far above sp the frame pointer is at @pc, given an address before it was set. */
bool x86_frame_pointer_distance(const struct code_image *image, u64 setup, u64 pc, s64 *distance);

bool x86_follows_call(const struct code_image *image, u64 pc);
/* Whether a direct call to @callee lies between @start and @pc. */
bool x86_has_call_to(const struct code_image *image, u64 start, u64 pc, u64 callee);
/* Whether a system call ends at most a few instructions before @pc. */
bool x86_follows_syscall(const struct code_image *image, u64 pc);
/* Whether the code runs straight into a HLT, as it does after the call that starts a thread. */
bool x86_leads_to_halt(const struct code_image *image, u64 pc);
/* The length of the straight run at the entry point, or 0 if it looks like a plain function. */
u64 x86_entry_length(const struct code_image *image);
