/* A recording made up event by event, for what a real kernel does too rarely to be tested. */
#pragma once

#include "tpprof/profile/profile.h"

/* In the order of the metadata. A story has those that it is opened with. */
enum story_event {
	RAW_ENTER,
	RAW_EXIT,
	OPENAT_ENTER, /* with its path */
	ISSUE,        /* block:issue and block:complete have the fields sector and rwbs */
	COMPLETE,
	SWITCHES,
	CLOCK,
	STORY_EVENTS,
};

#define WITH(event) (1U << (event))
#define WITH_CALLS (WITH(RAW_ENTER) | WITH(RAW_EXIT))

struct story {
	struct source source;
	struct event_desc *events[STORY_EVENTS];
	struct outbuf records;
	s32 pid; /* of what is told next; 0 makes each thread a process */
	bool compat;

	struct session_options options;
	struct selection selection;
	struct notices notices;
	struct session *session;
	struct quality quality;
	VEC(struct thread_times) threads;
	struct sink sink;
	struct outbuf heard;
};

void story_open(struct story *story, unsigned events);
void story_close(struct story *story);

void tell_enter(struct story *story, u64 time, s32 tid, long number, u64 first_argument);
void tell_exit(struct story *story, u64 time, s32 tid, long number, long result);
void tell_path(struct story *story, u64 time, s32 tid, const char *path);
void tell_request(struct story *story, enum story_event event, u64 time, s32 tid, u64 sector);
/* A sample of SWITCHES or CLOCK. */
void tell_sample(struct story *story, enum story_event event, u64 time, s32 tid);
void tell_switch(struct story *story, u64 time, s32 tid, u16 misc);
void tell_task(struct story *story, u32 type, u64 time, s32 tid);
void tell_exec(struct story *story, u64 time, s32 pid);

/* Opens story->session. */
void story_load(struct story *story);
/* Scans it, and gives a line a sample: "TID NAME [PATH] [= RESULT] DURATION [EXTENT]". */
const char *story_items(struct story *story);
