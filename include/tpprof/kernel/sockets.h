/*
 * The names of sockets, as the key "file" has them: "tcp:127.0.0.1:6379" for the peer of a client,
 * and "tcp:accepted:0.0.0.0:80" for all the connections that came to one listening socket.
 */
#pragma once

#include "tpprof/base/map.h"
#include "tpprof/base/outbuf.h"

/* These stand between the protocol and the address, where that is the socket's own. */
#define SOCKET_BOUND "bound:"
#define SOCKET_LISTENING "listen:"
#define SOCKET_ACCEPTED "accepted:"
#define SOCKET_PAIR "pair:"
#define SOCKET_UNNAMED "[socket]"

/* "tcp", "udp", "unix" and so on, for the arguments of socket(); or "socket". */
const char *socket_protocol_name(int family, int type, int protocol);
/* Appends "127.0.0.1:80", "[::1]:80", a path or "@name". False, with nothing, if it has no name. */
bool socket_print_address(struct outbuf *out, const void *sockaddr, size_t size);

/* What sock_diag says of the sockets that exist. Ready when zeroed. */
struct socket_names {
	struct map by_inode;
	struct map namespaces; /* those that have been asked */
};

/* The name of socket @inode of process @pid, or NULL. */
const char *socket_name_of(struct socket_names *names, pid_t pid, u64 inode);
void socket_names_release(struct socket_names *names);
