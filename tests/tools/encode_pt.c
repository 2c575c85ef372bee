/*
 * encode_pt FILE BYTES COMMAND...
 *
 * Stands in for Intel PT. Single-steps the command, encodes its user-mode control flow with libipt
 * as the hardware would, and writes a recording with a sample at each getppid() that carries the
 * last BYTES of the trace. For each sample it prints, as one line of JSON, the calls, returns and
 * system calls that it saw since the first PSB in those bytes.
 */
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/unit/tracee.h"
#include "tpprof/base/file.h"
#include "tpprof/datafile/writer.h"
#include "tpprof/symbol/elf.h"

#if defined(__x86_64__) && __has_include(<intel-pt.h>)
#include <intel-pt.h>

#define TRACE_ROOM (16 * MIB)
#define PSB_PERIOD 512
#define CALL_STACK_DEPTH 64 /* the hardware's, for return compression */

enum kind {
	OTHER,
	CONDITIONAL,
	CALL,
	INDIRECT_CALL,
	INDIRECT_JUMP,
	RETURN,
	SYSCALL
};

struct seen {
	const char *type;
	u64 from, to;
	u64 psb; /* the offset of the PSB before it */
};

struct simulation {
	struct tracee *tracee;
	struct pt_encoder *encoder;
	u8 *trace;
	u64 last_psb, last_ip;
	struct pt_packet_tnt taken;
	VEC(u64) calls;
	size_t forgotten_calls;
	VEC(struct seen) seen;
	struct writer *writer;
	struct perf_event_attr attr;
	u64 sample_size, time;
};

static void check(struct error *error)
{
	if (error) {
		fprintf(stderr, "%s\n", error->cause);
		exit(1);
	}
}

static u64 trace_size(const struct simulation *simulation)
{
	uint64_t size = 0;

	pt_enc_get_offset(simulation->encoder, &size);
	return size;
}

static void put(struct simulation *simulation, struct pt_packet packet)
{
	if (pt_enc_next(simulation->encoder, &packet) < 0)
		check(error_new("cannot encode a packet of type %d", packet.type));
}

static void flush_taken(struct simulation *simulation)
{
	if (simulation->taken.bit_size)
		put(simulation, (struct pt_packet){ ppt_tnt_8, .payload.tnt = simulation->taken });
	simulation->taken = (struct pt_packet_tnt){ 0 };
}

static void put_taken(struct simulation *simulation, bool taken)
{
	simulation->taken.payload = simulation->taken.payload << 1 | taken;
	if (++simulation->taken.bit_size == 6)
		flush_taken(simulation);
}

/* 0 leaves the address out. */
static void put_ip(struct simulation *simulation, enum pt_packet_type type, u64 ip)
{
	u64 changed = ip ^ simulation->last_ip;
	enum pt_ip_compression form = changed >> 32   ? pt_ipc_sext_48
				      : changed >> 16 ? pt_ipc_update_32
						      : pt_ipc_update_16;

	flush_taken(simulation);
	put(simulation,
	    (struct pt_packet){ type, .payload.ip = { ip ? form : pt_ipc_suppressed, ip } });
	if (ip)
		simulation->last_ip = ip;
}

static void put_psb(struct simulation *simulation)
{
	flush_taken(simulation);
	simulation->last_psb = trace_size(simulation);
	simulation->last_ip = 0;
	simulation->forgotten_calls = simulation->calls.count;
	put(simulation, (struct pt_packet){ .type = ppt_psb });
	put(simulation,
	    (struct pt_packet){ ppt_mode, .payload.mode = { pt_mol_exec, .bits.exec.csl = 1 } });
	put_ip(simulation, ppt_fup, simulation->tracee->regs.rip);
	put(simulation, (struct pt_packet){ .type = ppt_psbend });
}

/* Sets @length for a conditional branch only. */
static enum kind classify(const struct tracee *tracee, size_t *length)
{
	u8 bytes[24] = { 0 }, *code = bytes;

	tracee_read(tracee, tracee->regs.rip, bytes, 15);
	while (*code >> 4 == 4 || (*code && strchr("\x2e\x3e\x66\x67\xf2\xf3", *code)))
		code++;
	*length = (size_t)(code - bytes) + (code[0] == 0x0f ? 6 : 2);
	if (code[0] >> 4 == 7 || code[0] >> 2 == 0xe0 >> 2 ||
	    (code[0] == 0x0f && code[1] >> 4 == 8))
		return CONDITIONAL;
	if (code[0] == 0xff && (code[1] >> 3 & 7) == 2)
		return INDIRECT_CALL;
	if (code[0] == 0xff && (code[1] >> 3 & 7) == 4)
		return INDIRECT_JUMP;
	if (code[0] == 0x0f && code[1] == 0x05)
		return SYSCALL;
	return code[0] == 0xe8 ? CALL : code[0] == 0xc3 ? RETURN : OTHER;
}

static void see(struct simulation *simulation, const char *type, u64 from, u64 to)
{
	vec_push(&simulation->seen, (struct seen){ type, from, to, simulation->last_psb });
}

static void append_mappings(struct simulation *simulation, struct outbuf *records,
			    const struct sample_id *id)
{
	tracee_read_mappings(simulation->tracee);
	vec_for_each(mapping, &simulation->tracee->mappings) {
		const struct binary_id *file = binary_identity(mapping->binary);
		int fd = open_regular(AT_FDCWD, file->path);
		struct mmap_record mmap = {
			id->pid,
			id->tid,
			mapping->start,
			mapping->end - mapping->start,
			mapping->offset,
			fd < 0 ? build_id_of_vdso() : build_id_of_file(fd),
			.protection = PROT_READ | PROT_EXEC,
			.executable = true,
			.path = file->path,
		};

		mmap_encode(records, &mmap, &simulation->attr, id);
		if (fd >= 0)
			close(fd);
	}
}

static void take_sample(struct simulation *simulation, u64 ip)
{
	int pid = simulation->tracee->pid;
	struct sample_id id = { pid, pid, .time = simulation->time += NSEC_PER_MSEC, .id = 1 };
	struct outbuf records = { 0 };
	const char *separator = "";
	u64 start;

	while (trace_size(simulation) % 8)
		put(simulation, (struct pt_packet){ .type = ppt_pad });
	start = trace_size(simulation) - MIN(trace_size(simulation), simulation->sample_size);
	comm_encode(&records, &(struct comm_record){ pid, pid, .comm = "stepped" },
		    &simulation->attr, &id);
	append_mappings(simulation, &records, &id);
	id.time++;
	sample_encode(&records, &simulation->attr,
		      &(struct sample_record){ PERF_RECORD_MISC_USER, id, ip,
					       .aux = { simulation->trace + start,
							(u32)(trace_size(simulation) - start) } });
	check(writer_append(simulation->writer, records.data, records.size));
	out_release(&records);

	putchar('[');
	vec_for_each(seen, &simulation->seen) {
		if (seen->psb < start)
			continue;
		printf("%s[\"%s\", %llu, %llu]", separator, seen->type, seen->from, seen->to);
		separator = ", ";
	}
	puts("]");
}

static void encode_call(struct simulation *simulation, u64 from, bool is_indirect)
{
	const struct tracee *tracee = simulation->tracee;
	u64 return_address = 0;

	tracee_read(tracee, tracee->regs.rsp, &return_address, sizeof(return_address));
	vec_push(&simulation->calls, return_address);
	if (simulation->calls.count - simulation->forgotten_calls > CALL_STACK_DEPTH)
		simulation->forgotten_calls++;
	if (is_indirect)
		put_ip(simulation, ppt_tip, tracee->regs.rip);
	see(simulation, "call", from, tracee->regs.rip);
}

static void encode_return(struct simulation *simulation, u64 from)
{
	u64 to = simulation->tracee->regs.rip;

	if (simulation->calls.count > simulation->forgotten_calls &&
	    simulation->calls.items[--simulation->calls.count] == to)
		put_taken(simulation, true);
	else
		put_ip(simulation, ppt_tip, to);
	see(simulation, "return", from, to);
}

static bool step(struct simulation *simulation)
{
	struct tracee *tracee = simulation->tracee;
	u64 from = tracee->regs.rip, number = tracee->regs.rax;
	size_t length;
	enum kind kind = classify(tracee, &length);

	if (!tracee_resume(tracee, PTRACE_SINGLESTEP))
		return false;
	if (kind == CONDITIONAL) {
		put_taken(simulation, tracee->regs.rip != from + length);
	} else if (kind == CALL || kind == INDIRECT_CALL) {
		encode_call(simulation, from, kind == INDIRECT_CALL);
	} else if (kind == RETURN) {
		encode_return(simulation, from);
	} else if (kind == INDIRECT_JUMP) {
		put_ip(simulation, ppt_tip, tracee->regs.rip);
	} else if (kind == SYSCALL) {
		put_ip(simulation, ppt_tip_pgd, 0);
		see(simulation, "syscall", from, 0);
		if (number == SYS_getppid)
			take_sample(simulation, tracee->regs.rip);
		put_ip(simulation, ppt_tip_pge, tracee->regs.rip);
	}
	if (kind != OTHER && trace_size(simulation) - simulation->last_psb >= PSB_PERIOD)
		put_psb(simulation);
	return true;
}

static struct metadata *describe(struct perf_event_attr *attr, u64 sample_size)
{
	struct metadata *metadata = metadata_new();

	*attr = (struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE,
		.size = PERF_ATTR_SIZE_VER7,
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
			       PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_AUX,
		.sample_id_all = 1,
		.aux_sample_size = (u32)sample_size,
	};
	metadata->arch = mem_strdup("x86_64");
	metadata->long_size = 8;
	metadata_add_id(metadata, metadata_add_event(metadata, "getppid", attr), 1);
	return metadata;
}

int main(int argc, char **argv)
{
	struct simulation simulation = { 0 };
	struct metadata *metadata;

	if (argc < 4)
		return 2;
	simulation.sample_size = strtoull(argv[2], NULL, 10);
	simulation.trace = mem_alloc(TRACE_ROOM);
	simulation.encoder = pt_alloc_encoder(&(struct pt_config){
		sizeof(struct pt_config), simulation.trace, .end = simulation.trace + TRACE_ROOM });
	metadata = describe(&simulation.attr, simulation.sample_size);
	simulation.tracee = tracee_new(argv + 3);
	check(writer_new(&(struct writer_options){ .path = argv[1] }, metadata,
			 &simulation.writer));
	check(writer_start(simulation.writer));
	tracee_run_to_entry(simulation.tracee);
	put_psb(&simulation);
	while (step(&simulation))
		continue;
	check(writer_finish(simulation.writer));

	writer_free(simulation.writer);
	metadata_free(metadata);
	tracee_free(simulation.tracee);
	pt_free_encoder(simulation.encoder);
	vec_release(&simulation.calls);
	vec_release(&simulation.seen);
	free(simulation.trace);
	return 0;
}

#else

int main(void)
{
	fputs("this needs x86-64 and libipt\n", stderr);
	return 1;
}

#endif
