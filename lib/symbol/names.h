/* The layout of RECORD_NAMES. It is part of the recording format: see docs/format.md. */
#pragma once

#define NAMES_VERSION 1

/* The first byte of an entry. The zeroes that pad a record end its entries. */
enum {
	ENTRY_PRESENT = 1 << 0,
	ENTRY_SYMBOL = 1 << 1,
	ENTRY_ADDRESS = 1 << 2,
	ENTRY_FRAMES = 1 << 3,
	ENTRY_FRAMES_LEFT = 1 << 4,  /* in debug information that the recorder did not read */
	ENTRY_JIT_FUNCTION = 1 << 5, /* not an address but a whole function; no other flag is set */
	ENTRY_KNOWN_FLAGS = (1 << 6) - 1,
};

/* A string is a number: one of these, or STRING_FIRST_INDEX plus the index of an earlier one. */
enum {
	STRING_NONE,
	STRING_FOLLOWS,
	STRING_FIRST_INDEX,
};
