/* What annotate prints: a function's instructions among its source lines, as text or JSON. */
#pragma once

#include "tpprof/profile/disassembly.h"
#include "ui/output.h"

void print_code(const struct disassembly *code, const struct slice *slice, struct output *output);
void write_code_json(const struct disassembly *code, const struct slice *slice, struct outbuf *out);
/* The text of one row, not yet escaped: "call 0x1030 <puts@plt>", or "main.c:12  puts(name);". */
void describe_code_row(const struct code_row *row, struct outbuf *out);
