/* Build ids. */
#include "tpprof/abi/build_id.h"

struct build_id build_id_from(const void *bytes, size_t size)
{
	struct build_id id = { .size = (u8)MIN(size, BUILD_ID_MAX) };

	if (size)
		memcpy(id.bytes, bytes, id.size);
	return id;
}

bool build_id_matches(const struct build_id *a, const struct build_id *b)
{
	return a->size && b->size && !memcmp(a->bytes, b->bytes, BUILD_ID_MAX);
}

struct build_id_text build_id_format(const struct build_id *id)
{
	static const char digits[] = "0123456789abcdef";
	struct build_id_text result = { 0 };

	for (size_t i = 0; i < id->size; i++) {
		result.text[2 * i] = digits[id->bytes[i] >> 4];
		result.text[2 * i + 1] = digits[id->bytes[i] & 0xf];
	}
	return result;
}
