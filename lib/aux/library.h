/* libipt, loaded on first use. It exists only for x86, so a build may lack even its header. */
#pragma once

#include "tpprof/aux/decoder.h"

#if __has_include(<intel-pt.h>)
#define HAVE_LIBIPT 1
#include <intel-pt.h>

/* clang-format off */
#define LIBIPT_FUNCTIONS(each) \
	each(pt_errstr) each(pt_cpu_errata) each(pt_image_set_callback) \
	each(pt_pkt_alloc_decoder) each(pt_pkt_free_decoder) each(pt_pkt_sync_set) \
	each(pt_pkt_next) each(pt_insn_alloc_decoder) each(pt_insn_free_decoder) \
	each(pt_insn_get_image) each(pt_insn_sync_forward) each(pt_insn_next) each(pt_insn_event)
/* clang-format on */
#define LIBIPT_MEMBER(function) __typeof__(function) *(function);

struct aux_decoder {
	LIBIPT_FUNCTIONS(LIBIPT_MEMBER)
	struct pt_config config; /* but for the trace itself */
	VEC(struct aux_branch) branches;
};

struct pt_config decoder_config(const struct aux_decoder *decoder, const u8 *trace, size_t size);
#else
#define HAVE_LIBIPT 0
#endif
