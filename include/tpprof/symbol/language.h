/*
 * Frames of a language whose code is in no binary, such as a Python function at one of its lines.
 * A callchain holds each as an address that no CPU maps: the language in the top byte, and a hash
 * of the names below it. That hash is an offset in the language's binary, so that its names are
 * carried and looked up like any others, and mean the same in every recording.
 */
#pragma once

#include "tpprof/symbol/binary.h"

/* The numbers are part of the recording format. */
enum language {
	LANGUAGE_PYTHON = 0x75,
	LANGUAGE_JAVA,
	LANGUAGE_END,
};

#define LANGUAGE_SHIFT 56
#define PYTHON_BINARY "[python]"
#define JAVA_BINARY "[java]"

static inline bool is_language_address(u64 address)
{
	return address >> LANGUAGE_SHIFT >= LANGUAGE_PYTHON &&
	       address >> LANGUAGE_SHIFT < LANGUAGE_END;
}

/* The address for @frames, which are as binary_source() gives them. Their strings are copied. */
u64 binaries_add_language_frames(struct binaries *binaries, enum language language,
				 const struct source_frame *frames, size_t count);
/* For such an address, or the one before it. */
struct binary *binaries_language_of(struct binaries *binaries, u64 address, u64 *offset);

static inline bool binary_is_language(const struct binary *binary)
{
	return binary && binary_identity(binary)->kind == BINARY_LANGUAGE;
}
