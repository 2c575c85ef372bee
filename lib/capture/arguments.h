/*
 * The live side of --args. The BPF program writes to one more event on each CPU, which shares that
 * CPU's ring. It is attached after the tracepoints have been opened, and the kernel calls those who
 * listen to a tracepoint in that order. So each copy follows the enter or the exit that it is for.
 */
#pragma once

#include "channels.h"
#include "snapshot.h"

struct argument_copier;

/* Before any event is opened. Gives NULL without --args. */
MUST_CHECK struct error *argument_copier_new(const struct plan *plan,
					     struct argument_copier **copier);
/* Once they are open. Either function accepts NULL. */
MUST_CHECK struct error *argument_copier_attach(struct argument_copier *copier,
						const struct channels *channels);
void argument_copier_free(struct argument_copier *copier);

/* Appends the sample that the program would have written when a sleeping thread's call began. */
void snapshot_copies(struct snapshot *snapshot, const struct blocked_record *blocked);
