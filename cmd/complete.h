/* Between complete.c, which follows a command line, and complete_names.c, which knows the names. */
#pragma once

#include "cmd/command.h"

struct completer {
	struct outbuf *out;
	const char *word; /* the one being typed */
	const char *stem; /* its tail, which candidates must begin with */
};

/* Prints @text if it fits the stem. @description may be NULL. */
void complete_offer(struct completer *completer, const char *text, const char *description);
/* The same for a text in two parts. */
void complete_offer_joined(struct completer *completer, const char *first, const char *second,
			   const char *description);

/* What cannot be read is left out without a word. */
void complete_events(struct completer *completer);
void complete_syscalls(struct completer *completer);
void complete_pids(struct completer *completer);
