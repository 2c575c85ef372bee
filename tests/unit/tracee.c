/* A child under ptrace, seen as a sample would show it. */
#include "tracee.h"

#include <elf.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __x86_64__

#define COMPAT_CODE_SEGMENT 0x23
#define BREAKPOINT 0xcc

struct tracee *tracee_new(char *const argv[])
{
	struct tracee *tracee = mem_new(struct tracee);

	tracee->binaries = binaries_new(&(struct binaries_options){ .live = true });
	tracee->pid = fork();
	if (!tracee->pid) {
		dup2(STDERR_FILENO, STDOUT_FILENO);
		ptrace(PTRACE_TRACEME, 0, NULL, NULL);
		execvp(argv[0], argv);
		_exit(127);
	}
	if (tracee->pid < 0 || !tracee_wait(tracee)) {
		fprintf(stderr, "cannot trace %s\n", argv[0]);
		exit(1);
	}
	ptrace(PTRACE_SETOPTIONS, tracee->pid, NULL, PTRACE_O_EXITKILL);
	return tracee;
}

void tracee_free(struct tracee *tracee)
{
	if (tracee->pid > 0) {
		kill(tracee->pid, SIGKILL);
		waitpid(tracee->pid, NULL, 0);
	}
	binaries_free(tracee->binaries);
	vec_release(&tracee->mappings);
	free(tracee);
}

void tracee_continue(struct tracee *tracee, int request)
{
	ptrace(request, tracee->pid, NULL, (long)tracee->signal);
}

bool tracee_wait(struct tracee *tracee)
{
	int status;

	if (waitpid(tracee->pid, &status, 0) < 0 || !WIFSTOPPED(status)) {
		tracee->pid = 0;
		return false;
	}
	tracee->signal = WSTOPSIG(status);
	if (tracee->signal == SIGTRAP || tracee->signal == SIGSTOP)
		tracee->signal = 0;
	return !ptrace(PTRACE_GETREGS, tracee->pid, NULL, &tracee->regs);
}

bool tracee_resume(struct tracee *tracee, int request)
{
	tracee_continue(tracee, request);
	return tracee_wait(tracee);
}

static u64 entry_point(const struct tracee *tracee)
{
	size_t word = tracee_word_size(tracee);
	u64 type = 0, value = 0;
	char path[64];
	FILE *auxv;

	snprintf(path, sizeof(path), "/proc/%d/auxv", tracee->pid);
	auxv = fopen(path, "re");
	if (!auxv)
		return 0;
	while (type != AT_ENTRY && fread(&type, word, 1, auxv) && fread(&value, word, 1, auxv))
		continue;
	fclose(auxv);
	return value;
}

void tracee_run_to_entry(struct tracee *tracee)
{
	u64 entry = entry_point(tracee);
	long code = ptrace(PTRACE_PEEKTEXT, tracee->pid, entry, NULL);

	ptrace(PTRACE_POKETEXT, tracee->pid, entry, (code & ~0xffL) | BREAKPOINT);
	tracee_resume(tracee, PTRACE_CONT);
	ptrace(PTRACE_POKETEXT, tracee->pid, entry, code);
	tracee->regs.rip = entry;
	ptrace(PTRACE_SETREGS, tracee->pid, NULL, &tracee->regs);
}

size_t tracee_word_size(const struct tracee *tracee)
{
	return tracee->regs.cs == COMPAT_CODE_SEGMENT ? 4 : 8;
}

size_t tracee_read(const struct tracee *tracee, u64 address, void *to, size_t size)
{
	struct iovec local = { to, size }, remote = { (void *)(uintptr_t)address, size };
	ssize_t got = process_vm_readv(tracee->pid, &local, 1, &remote, 1, 0);

	return got < 0 ? 0 : (size_t)got;
}

static void add_mapping(struct tracee *tracee, char *line)
{
	struct mmap_record mmap = { .pid = tracee->pid, .executable = true };
	struct unwind_mapping mapping;
	struct binary_id id;
	char permissions[5];
	int path = 0;

	line[strcspn(line, "\n")] = 0;
	if (sscanf(line, "%llx-%llx %4s %llx %x:%x %llu %n", &mmap.start, &mapping.end, permissions,
		   &mmap.offset, &mmap.major, &mmap.minor, &mmap.inode, &path) != 7 ||
	    permissions[2] != 'x')
		return;
	mmap.length = mapping.end - mmap.start;
	mmap.path = line[path] ? line + path : "//anon";
	mapping.start = mmap.start;
	mapping.offset = mmap.start - binary_id_from_mmap(&mmap, &id);
	mapping.binary = binaries_get(tracee->binaries, &id);
	binary_hold_file(mapping.binary, tracee->pid, mapping.start, mapping.end);
	vec_push(&tracee->mappings, mapping);
}

void tracee_read_mappings(struct tracee *tracee)
{
	char line[8192];
	FILE *maps;

	snprintf(line, sizeof(line), "/proc/%d/maps", tracee->pid);
	maps = fopen(line, "re");
	if (!maps)
		return;
	tracee->mappings.count = 0;
	while (fgets(line, sizeof(line), maps))
		add_mapping(tracee, line);
	fclose(maps);
}

bool tracee_find_mapping(void *context, u64 address, struct unwind_mapping *mapping)
{
	struct tracee *tracee = context;

	for (int attempt = 0; attempt < 2; attempt++) {
		if (attempt)
			tracee_read_mappings(tracee);
		vec_for_each(candidate, &tracee->mappings) {
			if (address >= candidate->start && address < candidate->end) {
				*mapping = *candidate;
				return true;
			}
		}
	}
	return false;
}

struct unwind_input tracee_sample(struct tracee *tracee, u32 stack_room, u32 max_frames)
{
	const struct user_regs_struct *r = &tracee->regs;
	const u64 values[] = { r->rax, r->rbx, r->rcx, r->rdx, r->rsi, r->rdi,
			       r->rbp, r->rsp, r->rip, r->r8,  r->r9,  r->r10,
			       r->r11, r->r12, r->r13, r->r14, r->r15 };

	memcpy(tracee->values, values, sizeof(values));
	return (struct unwind_input){
		.arch = UNWIND_X86_64,
		.regs.abi = tracee_word_size(tracee) == 4 ? PERF_SAMPLE_REGS_ABI_32
							  : PERF_SAMPLE_REGS_ABI_64,
		.regs.mask = unwind_register_mask(UNWIND_X86_64),
		.regs.values = tracee->values,
		.stack = { tracee->stack,
			   (u32)tracee_read(tracee, r->rsp, tracee->stack, stack_room) },
		.stack_room = stack_room,
		.max_frames = max_frames,
		.find_mapping = tracee_find_mapping,
		.context = tracee,
	};
}

#endif
