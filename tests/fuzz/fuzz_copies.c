/* Decodes hostile copies of --args. The input is a call, its registers and its pieces. */
#include "tpprof/kernel/sockets.h"
#include "tpprof/syscall/copies.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	AUTO(out_release) struct outbuf out = { 0 };
	u64 registers[SYSCALL_ARGS_MAX];
	struct call_entry call = { .registers = registers };
	const size_t head = 3 + SYSCALL_ARGS_MAX;
	struct copy_header header;
	struct byte_span bytes;
	struct field_text text;
	u32 fds[2];

	if (size < head)
		return 0;
	call.syscall = syscall_at(load_u16(data) % 512) ?: syscall_named("recvmsg");
	call.abi = (enum syscall_abi)(data[2] % SYSCALL_ABI_COUNT);
	call.compat = data[2] >> 7;
	for (int i = 0; i < SYSCALL_ARGS_MAX; i++)
		registers[i] = (u64)(s8)data[3 + i];
	call.copies = (struct byte_span){ data + head, (u32)(size - head) };
	call_print_arguments(&call, &out);
	call_print_arguments_json(&call, &out);
	siginfo_print(call.copies, data[2] & 64, &out);
	for (size_t i = 0; i < out.size; i++)
		if ((u8)out.data[i] < ' ')
			abort();
	for (int i = 0; i < SYSCALL_ARGS_MAX; i++)
		if (call_string(&call, i, &text))
			out_bytes(&out, text.text, text.size);
	if (call_socket_address(&call, data[2] & 32, &bytes))
		socket_print_address(&out, bytes.data, bytes.size);
	if (copy_decode(call.copies, &header, &bytes))
		out_bytes(&out, bytes.data, bytes.size);
	call_descriptor_pair(&call, fds);
	return 0;
}
