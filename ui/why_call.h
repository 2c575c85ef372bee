/* What `tpprof why` can say of a trigger's file that was recorded without --wall. */
#pragma once

#include "tpprof/query/query.h"

bool has_fired_trigger(const struct session *session);
/* The call that fired, with its file and its stack. */
MUST_CHECK struct error *print_fired_call(struct outbuf *out, struct session *session, bool json);
