/* Decodes a hostile Intel PT trace, whose own bytes also serve as the traced code. */
#include <sys/mman.h>

#include "tpprof/aux/decoder.h"

#define TRACE_MAX (4 * MIB)

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

static bool check_packet(void *context, const struct aux_packet *packet)
{
	u64 *covered = context;

	if (packet->offset != *covered || !packet->size || !packet->name)
		abort();
	*covered += packet->size;
	return true;
}

static struct byte_span find_code(void *context, u64 address)
{
	const struct byte_span *trace = context;
	u32 skip = (u32)(address % 1024);

	return skip < trace->size ? (struct byte_span){ trace->data + skip, trace->size - skip }
				  : (struct byte_span){ 0 };
}

/* No sanitizer watches libipt, so the copy ends where reading on is a fault. */
static const u8 *copy_before_guard(const void *bytes, size_t size)
{
	static u8 *area;

	if (!area) {
		area = mmap(NULL, 2 * TRACE_MAX, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		if (area == MAP_FAILED || mprotect(area, TRACE_MAX, PROT_READ | PROT_WRITE))
			abort();
	}
	return memcpy(area + TRACE_MAX - size, bytes, size);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	static struct aux_decoder *decoder;
	const struct aux_branch *branches;
	struct outbuf bytes = { 0 };
	struct byte_span trace;
	u64 covered = 0;

	if (!decoder)
		error_free(aux_decoder_new(&(struct metadata){ .cpu_id = "GenuineIntel,6,78,3" },
					   &decoder));
	if (!decoder || !size || size > TRACE_MAX / 2)
		return 0;
	/* Nothing is decoded before a PSB, so most inputs are given one, and 64-bit mode. */
	for (int i = 0; data[0] % 4 && i < 9; i++)
		out_str(&bytes, i < 8 ? "\x02\x82" : "\x99\x01");
	out_bytes(&bytes, data + 1, size - 1);
	trace = (struct byte_span){ copy_before_guard(out_cstr(&bytes), bytes.size),
				    (u32)bytes.size };

	aux_packets(decoder, trace.data, trace.size, check_packet, &covered);
	if (covered != trace.size)
		abort();
	aux_branches(decoder, trace, find_code, &trace, &branches);
	out_release(&bytes);
	return 0;
}
