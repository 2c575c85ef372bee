/*
 * A flame graph as an <svg> element, for a document of its own or inside a page. It can be read
 * without scripts; flame.js redraws it from the tables in its <metadata>.
 */
#pragma once

#include "tpprof/export/export.h"

struct flame {
	const struct named_stacks *stacks;
	const struct event *event;
	enum weight_kind weight_kind;
	bool differential;
	u64 boxes_max;
	struct notices *notices;

	/* Only for a document of its own, which also carries the style and the script. */
	const char *title, *subtitle;
	const struct words *warnings;
};

void flame_write(const struct flame *flame, struct outbuf *out);
