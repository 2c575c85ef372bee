/*
 * Puts the frames of a language into a native stack. Each runtime is one module, which learns from
 * the records which processes are its own. It may then help the unwinder over the code that the
 * runtime generates, and add frames to the unwound stack. This needs the running process, so it is
 * done once, by whoever unwinds, and a recording holds the result (see symbol/language.h).
 */
#pragma once

#include "tpprof/abi/metadata.h"
#include "tpprof/unwind/unwind.h"

struct binaries;
struct map;
struct runtimes;

/* What a live source has learnt for a runtime. It is used on arrival, and never stored. */
#define RECORD_RUNTIME (RECORD_PRIVATE_FIRST + 0xffff)

/* Unless @live, the processes are gone, and the modules can only keep the unwinder right. */
struct runtimes *runtimes_new(struct binaries *binaries, bool live);
void runtimes_free(struct runtimes *runtimes);

/* A RECORD_RUNTIME, as soon as it arrives. No sample before @replayed will be asked about. */
void runtimes_take_message(struct runtimes *runtimes, const struct record *record, u64 replayed);
/* Any other record but a sample, in its turn. */
void runtimes_follow(struct runtimes *runtimes, const struct record *record);
/* Frees what is known of processes that have exited, and whose pids are not in @running. */
void runtimes_release_ended(struct runtimes *runtimes, const struct map *running);

/* Whose stack is wanted. */
struct runtime_sample {
	struct sample_id id;
	const struct event_desc *event;       /* of a sample */
	const struct blocked_record *blocked; /* if it is that, and not a sample */
};

/* As unwind() or unwind_blocked(), with the frames of the process's runtime if it has one. */
enum stack_cut runtimes_unwind(struct runtimes *runtimes, struct unwinder *unwinder,
			       const struct runtime_sample *sample, struct unwind_input *input,
			       u64 *ips, u32 *count);
