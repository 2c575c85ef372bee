/* The AUX data of samples and of AUXTRACE records, for script --aux. */
#pragma once

#include "tpprof/replay/replay.h"

enum aux_format {
	AUX_FORMAT_NONE,
	AUX_FORMAT_HEX,
	AUX_FORMAT_PACKETS,
	AUX_FORMAT_BRANCHES,
};

struct aux_printer;

/* Fails if @format needs libipt and that is missing, or if the recording is not from x86. */
MUST_CHECK struct error *aux_printer_new(enum aux_format format, bool json,
					 const struct metadata *metadata,
					 struct aux_printer **printer);
void aux_printer_free(struct aux_printer *printer);

/*
 * For the current record of @replay, which is a sample: lines of text, or in JSON one more
 * member for the sample's object. Prints nothing for an event without AUX data.
 */
void aux_print_sample(struct aux_printer *printer, struct replay *replay,
		      const struct replay_record *record, struct outbuf *out);
/* Takes every other record. Prints whole lines for an AUXTRACE; fails if that is not Intel PT. */
MUST_CHECK struct error *aux_print_record(struct aux_printer *printer, const struct record *record,
					  struct outbuf *out);
/* At the end: says what was not shown, and why. */
void aux_printer_explain(const struct aux_printer *printer, struct notices *notices);
