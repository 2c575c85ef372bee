/* The parts of the JSON writer that need not be inlined. */
#include "tpprof/base/json.h"

#include <math.h>

/* A string, an object, an array, a number, true or false, and null. */
const bool json_ends_value[256] = {
	['"'] = true, ['}'] = true, [']'] = true, ['0' ... '9'] = true, ['e'] = true, ['l'] = true,
};

void json_null(struct outbuf *out, const char *key)
{
	json_string(out, key, NULL);
}

void json_bool(struct outbuf *out, const char *key, bool value)
{
	json_key(out, key);
	out_str(out, value ? "true" : "false");
}

void json_address(struct outbuf *out, const char *key, u64 address)
{
	json_key(out, key);
	out_str(out, "\"0x");
	out_hex(out, address);
	out_char(out, '"');
}

void json_double(struct outbuf *out, const char *key, const char *format, double value)
{
	json_key(out, key);
	out_printf(out, isfinite(value) ? format : "null", value);
}

void json_optional(struct outbuf *out, const char *key, const char *text)
{
	if (text)
		json_string(out, key, text);
}

void json_newline(struct outbuf *out, int indent)
{
	out_str(out, json_follows_value(out) ? ",\n" : "\n");
	out_repeat(out, ' ', indent);
}

void json_wrap(struct outbuf *out, int indent)
{
	if (json_follows_value(out))
		json_newline(out, indent);
}
