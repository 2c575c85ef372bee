/* Lists the targets of the calls and of the address loads in an image. */
#include "x86_starts.h"

#include "x86_decode.h"

/* Reading more would hold up the samples. */
#define CODE_SIZE_MAX (4 * MIB)

/* lea DISTANCE(%rip), REGISTER */
static bool takes_address(const u8 *bytes, const struct x86_instruction *instruction)
{
	return instruction->length == 7 && (bytes[0] & 0xf8) == 0x48 && bytes[1] == 0x8d &&
	       (bytes[2] & 0xc7) == 0x05;
}

static void add_targets(struct code_image *image, struct code code)
{
	bool is_64_bit = image->machine->word_size == 8;
	struct x86_instruction instruction;

	for (u64 at = 0; at < code.size;) {
		const u8 *bytes = code.bytes + at;
		s64 distance = 0;

		if (!x86_decode(bytes, code.size - at, is_64_bit, &instruction)) {
			at++;
			continue;
		}
		at += instruction.length;
		if (instruction.operation == X86_CALL)
			distance = instruction.value;
		else if (is_64_bit && takes_address(bytes, &instruction))
			distance = (s32)load_u32(bytes + 3);
		/* A call of the next instruction only finds out where it is. */
		if (distance && at + (u64)distance < code.size)
			vec_push(&image->function_starts, code.address + at + (u64)distance);
	}
}

u64 x86_function_start(struct code_image *image, u64 address)
{
	u64 nearest = 0;

	if (!image->tried_function_starts) {
		image->tried_function_starts = true;
		vec_for_each(segment, &image->segments)
			if (segment->size <= CODE_SIZE_MAX)
				add_targets(image, *segment);
	}
	vec_for_each(start, &image->function_starts)
		if (*start <= address)
			nearest = MAX(nearest, *start);
	return nearest;
}
