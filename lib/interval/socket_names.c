/* Deriving the name of a socket from its earlier name and from the addresses in its calls. */
#include "lib/interval/socket_names.h"

#include <sys/socket.h>

#include "tpprof/kernel/sockets.h"
#include "tpprof/syscall/copies.h"

/* "tcp" of both "[tcp]" and "tcp:...". The address says it for a socket that has no such name. */
static void print_protocol(struct outbuf *out, const char *name, struct byte_span address)
{
	const char *start = name && *name != '/' ? name + (*name == '[') : "";
	size_t length = strcspn(start, ":]");

	if (start[length] && !starts_with(start, "socket"))
		out_bytes(out, start, length);
	else
		out_str(out, socket_protocol_name(load_u16(address.data), 0, 0));
	out_char(out, ':');
}

const char *socket_named_by_call(struct outbuf *out, const char *name, const char *role,
				 const struct sample *call, bool output)
{
	struct call_entry entry = sample_call(call);
	struct byte_span address;

	if (!call_socket_address(&entry, output, &address) || address.size < sizeof(sa_family_t))
		return NULL;
	print_protocol(out, name, address);
	out_str(out, role);
	return socket_print_address(out, address.data, address.size) ? out_cstr(out) : NULL;
}

/* What follows the protocol and @role, or NULL. */
static const char *address_in_role(const char *name, const char *role)
{
	const char *colon = name && *name != '/' ? strchr(name, ':') : NULL;

	return colon ? skip_prefix(colon + 1, role) : NULL;
}

const char *socket_in_role(struct outbuf *out, const char *name, const char *from, const char *to)
{
	const char *address = address_in_role(name, from);

	if (!address)
		return NULL;
	out_printf(out, "%.*s:%s%s", (int)strcspn(name, ":"), name, to, address);
	return out_cstr(out);
}

const char *socket_own_role(const char *name)
{
	return address_in_role(name, SOCKET_BOUND)       ? SOCKET_BOUND
	       : address_in_role(name, SOCKET_LISTENING) ? SOCKET_LISTENING
							 : NULL;
}
