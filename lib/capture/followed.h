/*
 * When the events of -p or -t are opened on whole CPUs, this picks the target's records from those
 * of all tasks. It follows FORK records as the kernel's inheritance would have.
 */
#pragma once

#include "channels.h"

struct followed;

/* Starts from the tasks that @target has now. */
struct followed *followed_new(const struct target *target);
void followed_free(struct followed *followed);

/*
 * Looks at what the sideband rings hold, without taking it. A task's FORK is written before it
 * runs, so this is enough to judge every record that was in any ring before the call.
 */
void followed_catch_up(struct followed *followed, const struct channels *channels,
		       struct ring_scratch *scratch);

bool followed_has_thread(const struct followed *followed, s32 pid, s32 tid);
/* Also if only some of its threads are followed: the others may map code for them. */
bool followed_has_process(const struct followed *followed, s32 pid);
