/* Decoders for socket addresses and options, iovecs and messages. */
#include <arpa/inet.h>
#include <sys/socket.h>

#include "shapes.h"

#define SOCKADDR_IN_SIZE 8 /* without its padding */
#define SOCKADDR_IN6_SIZE 24
#define SOCKADDR_NL_SIZE 12
#define SOCKADDR_LL_SIZE 12
#define SOCKADDR_VM_SIZE 12

/* clang-format off */
static const struct constant_set control_types = CHOICE(C(SCM_RIGHTS), C(SCM_CREDENTIALS));
/* clang-format on */

static s32 int_at(const struct piece *piece, size_t offset)
{
	return (s32)piece_integer(piece, offset, 4);
}

/* Up to the end of the piece. */
static struct field_text bytes_from(const struct piece *piece, size_t offset)
{
	struct field_text bytes = piece_text(piece);

	offset = MIN(offset, bytes.size);
	bytes.text += offset;
	bytes.size -= offset;
	return bytes;
}

static void write_port(struct value_writer *to, const char *name, const struct piece *address)
{
	u16 port = __builtin_bswap16((u16)piece_integer(address, 2, 2));

	if (to->json)
		write_unsigned(to, name, port);
	else
		write_word(to, name, "htons(%u)", port);
}

static void write_inet(struct value_writer *to, const struct piece *address)
{
	char text[INET_ADDRSTRLEN];

	write_port(to, "sin_port", address);
	inet_ntop(AF_INET, address->data + 4, text, sizeof(text));
	write_word(to, "sin_addr", to->json ? "%s" : "inet_addr(\"%s\")", text);
}

static void write_inet6(struct value_writer *to, const struct piece *address)
{
	u32 flow = __builtin_bswap32((u32)int_at(address, 4));
	char text[INET6_ADDRSTRLEN];

	write_port(to, "sin6_port", address);
	inet_ntop(AF_INET6, address->data + 8, text, sizeof(text));
	if (to->json) {
		write_unsigned(to, "sin6_flowinfo", flow);
		write_word(to, "sin6_addr", "%s", text);
	} else {
		write_word(to, "sin6_flowinfo", "htonl(%u)", flow);
		write_word(to, NULL, "inet_pton(AF_INET6, \"%s\", &sin6_addr)", text);
	}
	if (address->head.size >= SOCKADDR_IN6_SIZE + 4)
		write_unsigned(to, "sin6_scope_id", (u32)int_at(address, SOCKADDR_IN6_SIZE));
}

/* An abstract name begins with a NUL, and has the whole length. */
static void write_unix(struct value_writer *to, const struct piece *address)
{
	struct field_text path = bytes_from(address, 2);

	if (*path.text) {
		path.size = (u32)strnlen(path.text, path.size);
		write_string(to, "sun_path", path);
	} else if (to->json) {
		write_data(to, "sun_abstract", bytes_from(address, 3), false);
	} else {
		write_word(to, "sun_path", "@");
		to->follows_value = false;
		write_data(to, NULL, bytes_from(address, 3), false);
	}
}

static void write_sockaddr(const struct decoding *decoding, const char *name, struct piece address)
{
	struct value_writer *to = decoding->to;
	size_t size = address.head.size = length_that_fitted(decoding->call, &address);
	u32 family = (u32)piece_integer(&address, 0, 2);

	if (size < 2) {
		write_data(to, name, piece_text(&address), false);
		return;
	}
	write_open(to, name, '{');
	write_constants(to, "sa_family", &constant_sets[VALUE_FAMILY], family);
	if (family == AF_INET && size >= SOCKADDR_IN_SIZE) {
		write_inet(to, &address);
	} else if (family == AF_INET6 && size >= SOCKADDR_IN6_SIZE) {
		write_inet6(to, &address);
	} else if (family == AF_UNIX && size > 2) {
		write_unix(to, &address);
	} else if (family == AF_NETLINK && size >= SOCKADDR_NL_SIZE) {
		write_signed(to, "nl_pid", int_at(&address, 4));
		write_word(to, "nl_groups", "%#08x", int_at(&address, 8));
	} else if (family == AF_PACKET && size >= SOCKADDR_LL_SIZE) {
		write_port(to, "sll_protocol", &address);
		write_signed(to, "sll_ifindex", int_at(&address, 4));
		write_unsigned(to, "sll_hatype", piece_integer(&address, 8, 2));
		write_unsigned(to, "sll_pkttype", address.data[10]);
		address.head.size = (u16)MIN(size, SOCKADDR_LL_SIZE + (size_t)address.data[11]);
		write_data(to, "sll_addr", bytes_from(&address, SOCKADDR_LL_SIZE), true);
	} else if (family == AF_VSOCK && size >= SOCKADDR_VM_SIZE) {
		write_signed(to, "svm_cid", int_at(&address, 8));
		write_signed(to, "svm_port", int_at(&address, 4));
	} else if (size > 2) {
		write_data(to, "sa_data", bytes_from(&address, 2), false);
	}
	write_close(to, '}');
}

void decode_sockaddr(const struct decoding *decoding)
{
	write_sockaddr(decoding, NULL, decoding->piece);
}

static void write_credentials(struct value_writer *to, const char *name, const struct piece *piece,
			      size_t offset)
{
	write_open(to, name, '{');
	write_signed(to, "pid", int_at(piece, offset));
	write_signed(to, "uid", int_at(piece, offset + 4));
	write_signed(to, "gid", int_at(piece, offset + 8));
	write_close(to, '}');
}

void decode_socket_option(const struct decoding *decoding)
{
	const u64 *registers = decoding->call->registers;
	int option = (int)registers[1] == SOL_SOCKET ? (int)registers[2] : 0;
	struct piece value = decoding->piece;
	struct value_writer *to = decoding->to;
	size_t size = value.head.size = length_that_fitted(decoding->call, &value);

	if (size == 4 && option != SO_BINDTODEVICE) {
		write_open(to, NULL, '[');
		if (option == SO_ERROR && errno_name(int_at(&value, 0)))
			write_word(to, NULL, "%s", errno_name(int_at(&value, 0)));
		else if (option == SO_TYPE)
			write_constants(to, NULL, &constant_sets[VALUE_SOCKET_TYPE],
					int_at(&value, 0));
		else
			write_signed(to, NULL, int_at(&value, 0));
		write_close(to, ']');
	} else if (option == SO_LINGER && size == 8) {
		write_open(to, NULL, '{');
		write_signed(to, "l_onoff", int_at(&value, 0));
		write_signed(to, "l_linger", int_at(&value, 4));
		write_close(to, '}');
	} else if ((option == SO_RCVTIMEO || option == SO_SNDTIMEO) && (size == 8 || size == 16)) {
		write_open(to, NULL, '{');
		write_unsigned(to, "tv_sec", piece_integer(&value, 0, size / 2));
		write_unsigned(to, "tv_usec", piece_integer(&value, size / 2, size / 2));
		write_close(to, '}');
	} else if (option == SO_PEERCRED && size == 12) {
		write_credentials(to, NULL, &value, 0);
	} else {
		write_data(to, NULL, piece_text(&value), false);
	}
}

static void write_vectors(const struct decoding *decoding, const char *name,
			  const struct piece *array)
{
	struct value_writer *to = decoding->to;
	size_t word = word_size(decoding);
	struct piece data;

	if (!piece_is_readable(array)) {
		write_word(to, name, FIELD_UNREADABLE_MARK);
		return;
	}
	write_open(to, name, '[');
	for (u32 i = 0; i < MIN(array->head.size / (2 * word), COPY_VECTORS_MAX); i++) {
		write_open(to, NULL, '{');
		if (find_part(decoding, PIECE_ITEM, array->head.item * COPY_VECTORS_MAX + i, &data))
			write_data(to, "iov_base", piece_text(&data), false);
		else
			write_pointer(to, "iov_base", piece_integer(array, 2 * i * word, word));
		write_unsigned(to, "iov_len", piece_integer(array, (2 * i + 1) * word, word));
		write_close(to, '}');
	}
	if (array->head.flags & PIECE_CUT)
		write_cut(to);
	write_close(to, ']');
}

void decode_vectors(const struct decoding *decoding)
{
	write_vectors(decoding, NULL, &decoding->piece);
}

static void write_control(const struct decoding *decoding, const struct piece *control)
{
	struct value_writer *to = decoding->to;
	size_t word = word_size(decoding), head = word + 8, length;

	write_open(to, "msg_control", '[');
	for (size_t at = 0; (length = piece_integer(control, at, word)) >= head &&
			    length <= control->head.size - at;
	     at += ALIGN_UP(length, word)) {
		int level = int_at(control, at + word), type = int_at(control, at + word + 4);

		write_open(to, NULL, '{');
		write_unsigned(to, "cmsg_len", length);
		write_constants(to, "cmsg_level", &constant_sets[VALUE_SOCKET_LEVEL], (u32)level);
		if (level == SOL_SOCKET)
			write_constants(to, "cmsg_type", &control_types, (u32)type);
		else
			write_signed(to, "cmsg_type", type);
		if (level == SOL_SOCKET && type == SCM_RIGHTS) {
			write_open(to, "cmsg_data", '[');
			for (size_t fd = head; fd + 4 <= length; fd += 4)
				write_signed(to, NULL, int_at(control, at + fd));
			write_close(to, ']');
		} else if (level == SOL_SOCKET && type == SCM_CREDENTIALS) {
			write_credentials(to, "cmsg_data", control, at + head);
		}
		write_close(to, '}');
	}
	if (control->head.flags & (PIECE_CUT | PIECE_UNREADABLE))
		write_cut(to);
	write_close(to, ']');
}

static void write_message(const struct decoding *decoding, const char *name,
			  const struct piece *header)
{
	struct value_writer *to = decoding->to;
	size_t word = word_size(decoding);
	u32 index = header->head.item;
	struct piece part;

	write_open(to, name, '{');
	if (find_part(decoding, PIECE_ADDRESS, index, &part) && int_at(header, word))
		write_sockaddr(decoding, "msg_name", part);
	else
		write_pointer(to, "msg_name", piece_integer(header, 0, word));
	write_signed(to, "msg_namelen", int_at(header, word));
	if (find_part(decoding, PIECE_VECTORS, index, &part))
		write_vectors(decoding, "msg_iov", &part);
	else
		write_pointer(to, "msg_iov", piece_integer(header, 2 * word, word));
	write_unsigned(to, "msg_iovlen", piece_integer(header, 3 * word, word));
	if (piece_integer(header, 5 * word, word) &&
	    find_part(decoding, PIECE_CONTROL, index, &part))
		write_control(decoding, &part);
	write_unsigned(to, "msg_controllen", piece_integer(header, 5 * word, word));
	write_constants(to, "msg_flags", &constant_sets[VALUE_MESSAGE_FLAGS],
			(u32)int_at(header, 6 * word));
	write_close(to, '}');
}

void decode_message(const struct decoding *decoding)
{
	write_message(decoding, NULL, &decoding->piece);
}

void decode_messages(const struct decoding *decoding)
{
	bool is_output = decoding->piece.head.flags & PIECE_OUTPUT;
	struct value_writer *to = decoding->to;
	struct piece header;
	u32 count = 0;

	write_open(to, NULL, '[');
	for (; count < COPY_MESSAGES_MAX && find_part(decoding, PIECE_VALUE, count, &header) &&
	       piece_is_readable(&header);
	     count++) {
		write_open(to, NULL, '{');
		write_message(decoding, "msg_hdr", &header);
		if (is_output)
			write_signed(to, "msg_len", int_at(&header, 7 * word_size(decoding)));
		write_close(to, '}');
	}
	if ((!is_output || count == COPY_MESSAGES_MAX) && count < (u32)decoding->call->registers[2])
		write_cut(to);
	write_close(to, ']');
}
