/* Places the probes of -e in the binaries of a target. See probe/probes.h. */
#pragma once

#include "tpprof/capture/target.h"
#include "tpprof/event/event.h"

/* Does nothing if @events has none. With @only_counts, a function is only its entry. */
MUST_CHECK struct error *target_place_probes(const struct target *target, struct event_list *events,
					     bool only_counts, struct notices *notices);
