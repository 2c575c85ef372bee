/* Steps over one frame with libunwind, which evaluates any DWARF expression. */
#pragma once

#include "code_image.h"
#include "frame.h"

struct remote;

/* NULL if libunwind cannot start. */
struct remote *remote_new(void);
void remote_free(struct remote *remote);

/*
 * @bias turns the addresses of @image into the process's. libunwind is built for one machine, so
 * this is STEP_UNKNOWN for any but x86-64 on x86-64.
 */
enum step remote_step(struct remote *remote, struct code_image *image, u64 bias,
		      struct stack_copy *stack, const struct unwind_frame *frame,
		      struct unwind_frame *caller);
