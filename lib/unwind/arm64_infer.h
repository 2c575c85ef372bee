/* What arm64 instructions tell about their frame where CFI is silent, as it is in the vDSO. */
#pragma once

#include "code_image.h"
#include "rule.h"

/*
 * Fills a zeroed @rule, as RULE_INFERRED, for a frame that is about to run @pc, by following the
 * code from there to a return. Unless the frame was @interrupted, its link register is lost.
 */
bool arm64_infer(const struct code_image *image, u64 pc, bool interrupted, struct rule *rule);

/* Whether the function has yet to point the frame pointer at its own frame record. */
bool arm64_is_in_prologue(const struct code_image *image, u64 pc);
bool arm64_follows_call(const struct code_image *image, u64 pc);
/* Just after a system call, where the code branches to if the result is 0. Else 0. */
u64 arm64_branch_on_zero_result(const struct code_image *image, u64 pc);
/* Whether the code makes one call and then exits, as clone() does in a new thread. */
bool arm64_runs_thread(const struct code_image *image, u64 pc);
/* Steps over the BTI, or the NOP in its place, with which a function may begin. */
u64 arm64_skip_landing_pad(const struct code_image *image, u64 pc);
/* The length of the straight run at the entry point, or 0 if it looks like a plain function. */
u64 arm64_entry_length(const struct code_image *image);
