/* Decodes Intel Processor Trace, with libipt. A trace is untrusted, and may start anywhere. */
#pragma once

#include "tpprof/abi/metadata.h"
#include "tpprof/abi/sample.h"

struct aux_decoder;

/* Loads libipt. The CPU that @metadata names decides which errata to allow for. */
MUST_CHECK struct error *aux_decoder_new(const struct metadata *metadata,
					 struct aux_decoder **decoder);
void aux_decoder_free(struct aux_decoder *decoder);

struct aux_field {
	const char *name; /* NULL past the last */
	u64 value;
	bool is_address;
};

/*
 * Besides the hardware's packets there are "pad", for a whole run of padding, and "skipped", for
 * bytes that cannot be read: those before the first PSB, or from an error to the next PSB.
 */
struct aux_packet {
	const char *name; /* "psb", "tip_pge", "tnt_8" */
	u64 offset, size;
	const char *why; /* of "skipped" */
	char taken[48];  /* of a TNT: 'T' or 'N' for each branch, oldest first */
	struct aux_field fields[3];
};

/* Calls @visit for each packet, until it returns false. Together they cover every byte. */
void aux_packets(struct aux_decoder *decoder, const u8 *trace, size_t size,
		 bool (*visit)(void *context, const struct aux_packet *packet), void *context);

enum aux_branch_kind {
	AUX_CALL,
	AUX_RETURN,
	AUX_SYSCALL,   /* or another far call */
	AUX_SYSRET,    /* or another far return */
	AUX_INTERRUPT, /* @from is the instruction that had not run yet */
	AUX_RESUME,    /* tracing went on, but not where it had stopped */
	AUX_GAP,       /* branches are missing here */
};

struct aux_branch {
	enum aux_branch_kind kind;
	u64 from, to;    /* 0 where the trace does not tell */
	const char *why; /* of a gap */
};

/* The traced program's code from @address on, as much as is at hand; empty if it is unknown. */
typedef struct byte_span aux_code_finder(void *context, u64 address);

/* Returns the number of @branches, oldest first. They last until the next call. */
size_t aux_branches(struct aux_decoder *decoder, struct byte_span trace, aux_code_finder *find_code,
		    void *context, const struct aux_branch **branches);
