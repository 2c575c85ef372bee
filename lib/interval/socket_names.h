/* How the calls on a socket change its name. tpprof/kernel/sockets.h has the forms. */
#pragma once

#include "tpprof/interval/sample.h"

/*
 * Each writes a new name to the empty @out and returns it, or returns NULL if it cannot tell.
 * @name is what the socket is called so far, and may be NULL.
 */

/* After the address that @call passes, or with @output gets back. @role is "" for a peer. */
const char *socket_named_by_call(struct outbuf *out, const char *name, const char *role,
				 const struct sample *call, bool output);
/* With the same address in another role: a bound socket listens, or a listener accepts. */
const char *socket_in_role(struct outbuf *out, const char *name, const char *from, const char *to);
/* The role of a socket that is named after an address of its own; else NULL. */
const char *socket_own_role(const char *name);
