/* Prints a hostile payload by a hostile format. The input is the format, a NUL and the payload. */
#include "tpprof/syscall/decode.h"
#include "tpprof/tracepoint/print.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

static const char *name_address(void *context UNUSED, u64 address, u64 *offset)
{
	*offset = address % 64;
	return address % 2 ? "odd\n" : NULL;
}

/* As the enter of a syscall, which the payload also chooses and gives registers to. */
static void print_as_call(const struct format *format, struct byte_span raw, struct outbuf *out)
{
	u64 registers[SYSCALL_ARGS_MAX + 1] = { 0 };
	struct call_entry call = { .registers = registers + 1, .format = format, .raw = raw };

	memcpy(registers, raw.data, MIN(raw.size, sizeof(registers)));
	call.syscall = syscall_at(registers[0] % 512) ?: syscall_named("openat");
	call.compat = registers[0] >> 9 & 1;
	call.abi = (enum syscall_abi)((registers[0] >> 10) % SYSCALL_ABI_COUNT);
	call_print_arguments(&call, out);
	call_print_arguments_json(&call, out);
	call_print_result(&call, (s64)registers[1], out);
}

static void print_every_way(const struct format *format, struct byte_span raw)
{
	struct outbuf out = { 0 };

	format_print(format, raw, &out, &(struct kernel_namer){ .name = name_address });
	format_print_fields(format, raw, &out);
	format_print_json(format, raw, &out);
	print_as_call(format, raw, &out);
	for (size_t i = 0; i < out.size; i++)
		if ((u8)out.data[i] < ' ')
			abort();
	out_release(&out);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	size_t text_size = strnlen((const char *)data, size);
	size_t skip = text_size < size ? text_size + 1 : 0;
	struct byte_span raw = { mem_dup(data + skip, size - skip), (u32)(size - skip) };
	struct metadata *metadata = metadata_new();
	char *text = mem_printf("name: sys_enter_x\nID: 1\n%.*s", (int)text_size, data);
	struct formats *formats;

	metadata->big_endian = size % 4 == 0;
	metadata->long_size = size % 3 ? 8 : 4;
	metadata->printk_formats =
		mem_strndup((const char *)raw.data, strnlen((const char *)raw.data, raw.size));
	metadata_add_format(metadata, "fuzz", text);
	formats = formats_new(metadata, NULL);
	if (formats_get(formats, 1))
		print_every_way(formats_get(formats, 1), raw);
	formats_free(formats);
	metadata_free(metadata);
	free((void *)raw.data);
	free(text);
	return 0;
}
