/*
 * Where functions start in x86 code that has neither symbols nor CFI, such as musl's. A function is
 * a place that some instruction calls, or takes the address of.
 */
#pragma once

#include "code_image.h"

/* The last known start at or before @address, or 0. The first call reads all of the code. */
u64 x86_function_start(struct code_image *image, u64 address);
