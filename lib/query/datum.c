/* Writing values out. */
#include "tpprof/query/datum.h"

#include "tpprof/base/escape.h"

void datum_write(const struct datum *datum, struct outbuf *out)
{
	switch (datum->kind) {
	case DATUM_NONE:
		out_char(out, '-');
		break;
	case DATUM_SIGNED:
		out_s64(out, (s64)datum->number);
		break;
	case DATUM_UNSIGNED:
		out_u64(out, datum->number);
		break;
	case DATUM_POINTER:
		out_str(out, "0x");
		out_hex(out, datum->number);
		break;
	case DATUM_TEXT:
		out_bytes(out, datum->text, datum->size);
		break;
	}
}

void datum_write_json(const struct datum *datum, struct outbuf *out)
{
	const char *quote = datum->kind == DATUM_POINTER ? "\"" : "";

	if (datum->kind == DATUM_NONE) {
		out_str(out, "null");
	} else if (datum->kind == DATUM_TEXT) {
		out_json_bytes(out, datum->text, datum->size);
	} else {
		out_str(out, quote);
		datum_write(datum, out);
		out_str(out, quote);
	}
}

void datum_show(const struct datum *datum, struct outbuf *out)
{
	if (datum->text)
		out_bytes(out, datum->text, datum->size);
	else if (datum->kind != DATUM_TEXT)
		datum_write(datum, out);
}
