/* The part of a profile that one screen or table shows: an event, a weight and a focus. */
#pragma once

#include "tpprof/profile/profile.h"

enum focus_kind {
	FOCUS_THREAD,
	FOCUS_COMM,
	FOCUS_DSO,      /* anywhere in the stack */
	FOCUS_FUNCTION, /* anywhere in the stack */
	FOCUS_SYSCALL,
	FOCUS_ERRNO,
};

struct focus {
	enum focus_kind kind;
	union {
		s32 tid;
		const char *name; /* a comm or a dso, from the session */
		u32 function;
		const struct syscall *syscall;
		int errnum;
	};
};

/* For a sink that lists single samples under the same focus. */
bool focus_has_sample(const struct focus *focus, struct stacks *stacks,
		      const struct sample *sample);

struct slice_entry {
	const struct hist_entry *entry;
	u64 weight, count;
};

/* A snapshot: it stays as it is while the profile grows. */
struct slice {
	struct profile *profile;
	struct stacks *stacks;
	u32 event;
	enum weight_kind weight_kind;
	u64 weight, count;
	VEC(struct slice_entry) members;
};

/* An entry must pass every one of @focuses. */
struct slice *slice_new(struct profile *profile, u32 event, enum weight_kind weight_kind,
			const struct focus *focuses, size_t focus_count);
void slice_free(struct slice *slice);
DEFINE_AUTO_POINTER(struct slice, slice_free)

static inline const struct event *slice_event(const struct slice *slice)
{
	return &session_events(profile_session(slice->profile)).items[slice->event];
}
