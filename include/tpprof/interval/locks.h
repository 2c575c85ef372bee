/* A lock is known by the address of its futex word, and by name if that lies in a variable. */
#pragma once

#include "tpprof/interval/recorded.h"

/* Whether the first argument of @syscall, which may be NULL, is the address of such a word. */
bool takes_futex_word(const struct syscall *syscall);

/* For the recorder: if a sample or a RECORD_BLOCKED is of a futex call, notes the variable. */
void locks_note_name(const struct recorded *recorded, struct replay *replay,
		     const struct replay_record *record);

/* "ledger_lock", "pool+0x28" or "0x55d0c0a012a0". */
void lock_write_name(struct outbuf *out, const struct futex_word *lock);
