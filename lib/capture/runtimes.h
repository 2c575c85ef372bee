/* Connects the watch for runtimes to the events, the queue and the first batch. */
#pragma once

#include "channels.h"
#include "queue.h"
#include "tpprof/runtime/launch.h"
#include "tpprof/runtime/watch.h"

/* Puts its program on each event that copies stacks. NULL if there is nothing for it to do. */
struct runtime_watch *watch_runtimes(const struct channels *channels);
/* Shows @watch the synthesized @records, and appends to them what it has to say. */
void show_running_tasks(struct runtime_watch *watch, struct outbuf *records, u64 time);
/* Queues @said and the walks so far, and empties @said. */
void queue_runtime_records(struct runtime_watch *watch, struct outbuf *said, struct queue *queue);
