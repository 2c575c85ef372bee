/* Gives a view's own sink the samples once more: from the file by a job, or else from memory. */
#pragma once

#include "ui/tui/browser.h"

struct reading {
	const char *title;
	struct selection selection;
	struct sink *sink;
	/* Always called, and perhaps at once. Without @complete, the user has been told why. */
	void (*finished)(void *context, bool complete);
	void *context;
};

/* A pipe or a live source has only its latest samples, which have passed the browser's filter. */
void browser_read(struct browser *browser, const struct reading *reading);
