/* The conversions that are left to libtraceevent: network addresses and UUIDs. */
#pragma once

#include "tpprof/tracepoint/format.h"

struct library_printer;

/* @kind is what follows %p, such as "I6c". NULL if it is not one of them. */
const struct library_conversion *library_conversion(const char *kind);

/* Makes *@printer on first use. Returns false, writing nothing, if @field does not suit. */
bool library_print(struct library_printer **printer, const struct library_conversion *conversion,
		   const struct field *field, struct byte_span raw, struct outbuf *out);
void library_printer_free(struct library_printer *printer);
