/* Calls of probed functions: their arguments and their result, which lie in the entry's payload. */
#pragma once

#include "tpprof/interval/sample.h"

/* The name of the event that all of them share, when there are several. */
#define FUNCTIONS_EVENT "functions"
/* The one field of an allocation under --heap: its whole size, which is its first of ->args. */
#define ALLOCATED_FIELD "allocated"

/* The field of argument @index, or NULL past the last. */
const struct field *function_argument(const struct sample *call, u32 index);
/* Whether that argument, or the result, is best read in hexadecimal. */
bool function_argument_is_address(const struct sample *call, u32 index);
bool function_result_is_address(const struct sample *call);

/* "size: 64, flags: 0", or the members of a JSON object. */
void function_print_arguments(const struct sample *call, bool json, struct outbuf *out);
/* The name, and those in parentheses. */
void function_print_call(const struct sample *call, struct outbuf *out);
/* " = 3", " <left by an exception or longjmp>" and so on; nothing after a void function. */
void function_print_outcome(const struct sample *call, struct outbuf *out);
