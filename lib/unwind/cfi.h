/* Rules from DWARF call frame information. */
#pragma once

#include "code_image.h"
#include "rule.h"

/*
 * Sets the kind, places and frame flags of a zeroed @rule from the row at @address: RULE_PLAIN,
 * RULE_GENERAL, RULE_LIBUNWIND or RULE_ROOT. Returns false, leaving it alone, if there is no row.
 */
bool cfi_compile(struct code_image *image, u64 address, struct rule *rule);

/*
 * For an @address whose CFA hangs on the frame pointer: an address in the function's prologue at
 * which the frame pointer has just been pushed. False if there is none.
 */
bool cfi_find_frame_setup(struct code_image *image, u64 address, u64 *setup);
