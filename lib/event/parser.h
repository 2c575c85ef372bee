/* What the parts of the event parser share. */
#pragma once

#include "tpprof/event/event.h"

#define BLANKS " \t\r\n"

/* One event as written: HEAD/TERMS/MODIFIERS. The head may have modifiers too, after a colon. */
struct event_text {
	struct words head; /* its parts between colons */
	char *terms;       /* NULL without slashes */
	char *modifiers;   /* NULL if there are none */
};

/* As strcspn(), but what is in single quotes does not count. */
size_t unquoted_span(const char *text, const char *stops);
/* Appends the events that @text stands for, with their terms and modifiers. */
MUST_CHECK struct error *add_events(struct event_list *list, struct event_text *text);

/* Appends an event that leads itself and takes over @name. */
struct event_spec *event_list_add(struct event_list *list, char *name, u32 type, u64 config);
/* Adds ":u" or the like to its name, unless the user chose that. */
void event_name_modifiers(struct event_spec *spec, const char *modifiers);

bool is_modifier_list(const char *text);
MUST_CHECK struct error *apply_modifiers(struct event_spec *spec, const char *modifiers);
/* Both those that any event takes, and those of spec->pmu. */
MUST_CHECK struct error *apply_terms(struct event_spec *spec, const char *terms);

/* "cycles", "L1-dcache-loads" or "r01c2". Gives false if @name is none of those kinds. */
bool builtin_event_find(const char *name, u32 *type, u64 *config);

/* Appends what matches, which may be nothing. */
MUST_CHECK struct error *add_tracepoints(struct event_list *list, const char *system,
					 const char *pattern);
/* Takes the address and the access out of @text's head, leaving "mem" and any modifiers. */
MUST_CHECK struct error *add_breakpoint(struct event_list *list, struct event_text *text);
bool is_tracepoint_system(struct kernel *kernel, const char *name);

/* The errors for names that match nothing, with the nearest that would. */
MUST_CHECK struct error *unknown_event(struct kernel *kernel, const char *name);
MUST_CHECK struct error *unknown_tracepoint(struct kernel *kernel, const char *system,
					    const char *name);
MUST_CHECK struct error *unknown_pmu(struct kernel *kernel, const char *name);
/* Makes the remedy "did you mean ...?", or else @otherwise. Releases @nearest. */
MUST_CHECK struct error *suggest(struct error *error, struct nearest *nearest,
				 const char *otherwise);
