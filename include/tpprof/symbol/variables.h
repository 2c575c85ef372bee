/*
 * Names for the static variables of an ELF file. Recordings know only where a file's code is
 * mapped, so a variable's offset is counted from there too, as if that mapping went on.
 */
#pragma once

#include "tpprof/symbol/binary.h"

/* The variable that holds the byte at @offset. False if there is none. */
bool binary_variable(struct binary *binary, u64 offset, struct symbol *variable);
/* As binary_note(), if there is such a variable. */
void binary_note_variable(struct binary *binary, u64 offset);
