/* Lists a trace packet by packet, which needs none of the traced program's code. */
#include "library.h"

#if HAVE_LIBIPT

#define PSB "\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82"
#define PSB_SIZE (sizeof(PSB) - 1)

static const char *const names[] = {
	[ppt_pad] = "pad",         [ppt_psb] = "psb",     [ppt_psbend] = "psbend",
	[ppt_fup] = "fup",         [ppt_tip] = "tip",     [ppt_tip_pge] = "tip_pge",
	[ppt_tip_pgd] = "tip_pgd", [ppt_tnt_8] = "tnt_8", [ppt_tnt_64] = "tnt_64",
	[ppt_mode] = "mode",       [ppt_pip] = "pip",     [ppt_vmcs] = "vmcs",
	[ppt_cbr] = "cbr",         [ppt_tsc] = "tsc",     [ppt_tma] = "tma",
	[ppt_mtc] = "mtc",         [ppt_cyc] = "cyc",     [ppt_stop] = "stop",
	[ppt_ovf] = "ovf",         [ppt_mnt] = "mnt",     [ppt_exstop] = "exstop",
	[ppt_mwait] = "mwait",     [ppt_pwre] = "pwre",   [ppt_pwrx] = "pwrx",
	[ppt_ptw] = "ptw",
};

static void add_field(struct aux_packet *packet, const char *name, u64 value, bool is_address)
{
	struct aux_field *field = packet->fields;

	while (field->name)
		field++;
	*field = (struct aux_field){ name, value, is_address };
}

static void add_number(struct aux_packet *packet, const char *name, u64 value)
{
	add_field(packet, name, value, false);
}

/* A packet holds only the bytes in which its address differs from the one before. */
static void add_ip(struct aux_packet *packet, const struct pt_packet_ip *ip, u64 *last_ip)
{
	static const u64 kept_bits[8] = {
		[pt_ipc_update_16] = ~0ULL << 16,
		[pt_ipc_update_32] = ~0ULL << 32,
		[pt_ipc_update_48] = ~0ULL << 48,
	};

	if (ip->ipc == pt_ipc_suppressed)
		return;
	*last_ip = (*last_ip & kept_bits[ip->ipc & 7]) | ip->ip;
	if (ip->ipc == pt_ipc_sext_48 && ip->ip >> 47)
		*last_ip |= ~0ULL << 48;
	add_field(packet, "ip", *last_ip, true);
}

static void add_taken(struct aux_packet *packet, const struct pt_packet_tnt *tnt)
{
	size_t count = MIN(tnt->bit_size, sizeof(packet->taken) - 1);

	for (size_t i = 0; i < count; i++)
		packet->taken[i] = tnt->payload >> (count - 1 - i) & 1 ? 'T' : 'N';
}

static void add_mode(struct aux_packet *packet, const struct pt_packet_mode *mode)
{
	if (mode->leaf == pt_mol_exec) {
		add_number(packet, "bits",
			   mode->bits.exec.csl   ? 64
			   : mode->bits.exec.csd ? 32
						 : 16);
	} else {
		add_number(packet, "in_transaction", mode->bits.tsx.intx);
		add_number(packet, "aborted", mode->bits.tsx.abrt);
	}
}

/* Those about time, paging and power, which have no bearing on control flow. */
static void add_other_fields(struct aux_packet *packet, const struct pt_packet *raw)
{
	switch (raw->type) {
	case ppt_pip:
		add_field(packet, "cr3", raw->payload.pip.cr3, true);
		add_number(packet, "guest", raw->payload.pip.nr);
		break;
	case ppt_vmcs:
		add_field(packet, "base", raw->payload.vmcs.base, true);
		break;
	case ppt_cbr:
		add_number(packet, "ratio", raw->payload.cbr.ratio);
		break;
	case ppt_tsc:
		add_number(packet, "tsc", raw->payload.tsc.tsc);
		break;
	case ppt_tma:
		add_number(packet, "ctc", raw->payload.tma.ctc);
		add_number(packet, "fast_counter", raw->payload.tma.fc);
		break;
	case ppt_mtc:
		add_number(packet, "ctc", raw->payload.mtc.ctc);
		break;
	case ppt_cyc:
		add_number(packet, "cycles", raw->payload.cyc.value);
		break;
	case ppt_mnt:
		add_field(packet, "payload", raw->payload.mnt.payload, true);
		break;
	case ppt_ptw:
		add_field(packet, "payload", raw->payload.ptw.payload, true);
		break;
	case ppt_mwait:
		add_number(packet, "hints", raw->payload.mwait.hints);
		add_number(packet, "extensions", raw->payload.mwait.ext);
		break;
	case ppt_pwre:
		add_number(packet, "state", raw->payload.pwre.state);
		add_number(packet, "substate", raw->payload.pwre.sub_state);
		break;
	case ppt_pwrx:
		add_number(packet, "last", raw->payload.pwrx.last);
		add_number(packet, "deepest", raw->payload.pwrx.deepest);
		break;
	default:
		break;
	}
}

static void describe(struct aux_packet *packet, const struct pt_packet *raw, u64 *last_ip)
{
	packet->name =
		raw->type < ARRAY_SIZE(names) && names[raw->type] ? names[raw->type] : "unknown";
	packet->size = raw->size;
	switch (raw->type) {
	case ppt_psb:
		*last_ip = 0;
		break;
	case ppt_fup:
	case ppt_tip:
	case ppt_tip_pge:
	case ppt_tip_pgd:
		add_ip(packet, &raw->payload.ip, last_ip);
		break;
	case ppt_tnt_8:
	case ppt_tnt_64:
		add_taken(packet, &raw->payload.tnt);
		break;
	case ppt_mode:
		add_mode(packet, &raw->payload.mode);
		break;
	default:
		add_other_fields(packet, raw);
		break;
	}
}

/* Where the next PSB starts, or @size. The packet before one may end in the same two bytes. */
static size_t find_psb(const u8 *trace, size_t size, size_t from)
{
	const u8 *psb = memmem(trace + from, size - from, PSB, PSB_SIZE), *end = trace + size;
	size_t surplus = 0;

	if (!psb)
		return size;
	while (psb + PSB_SIZE + surplus + 2 <= end && !memcmp(psb + PSB_SIZE + surplus, PSB, 2))
		surplus += 2;
	return (size_t)(psb - trace) + surplus % PSB_SIZE;
}

void aux_packets(struct aux_decoder *decoder, const u8 *trace, size_t size,
		 bool (*visit)(void *context, const struct aux_packet *packet), void *context)
{
	struct pt_config config = decoder_config(decoder, trace, size);
	struct pt_packet_decoder *packets = size ? decoder->pt_pkt_alloc_decoder(&config) : NULL;
	size_t first = size ? find_psb(trace, size, 0) : 0;
	struct aux_packet packet;
	u64 last_ip = 0;

	if (size && !packets)
		out_of_memory();
	for (size_t at = 0; at < size; at += packet.size) {
		struct pt_packet raw;
		int status;

		packet = (struct aux_packet){ "skipped", .offset = at };
		if (at < first) {
			packet.size = first;
			packet.why = "before the first PSB";
		} else if (!trace[at]) {
			packet.name = "pad";
			while (at + packet.size < size && !trace[at + packet.size])
				packet.size++;
		} else if ((status = decoder->pt_pkt_sync_set(packets, at)) < 0 ||
			   (status = decoder->pt_pkt_next(packets, &raw, sizeof(raw))) < 0) {
			packet.size = find_psb(trace, size, at + 1) - at;
			packet.why = status == -pte_eos ? "the trace ends inside a packet"
							: decoder->pt_errstr(pt_errcode(status));
		} else {
			describe(&packet, &raw, &last_ip);
		}
		if (!visit(context, &packet))
			break;
	}
	decoder->pt_pkt_free_decoder(packets);
}

#endif
