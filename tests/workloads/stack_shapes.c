/* build: -O2 -g -fno-optimize-sibling-calls -fno-stack-clash-protection */
/*
 * Calls getppid() under every kind of stack that an unwinder meets: stack_shapes SHAPE [N]...
 * The function that makes the call is named after the shape.
 */
#include <alloca.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#ifdef __clang__
#define FRAME __attribute__((noinline))
#else
#define FRAME __attribute__((noipa))
#endif
#define KEEP(value) __asm__ volatile("" : : "r"(value) : "memory")

static char other_stack[65536] __attribute__((aligned(16)));

FRAME static void leaf(void)
{
	KEEP(getppid());
}

FRAME static void thirty(void)
{
	for (int i = 0; i < 30; i++)
		KEEP(getppid());
}

FRAME static void seventy(void)
{
	for (int i = 0; i < 70; i++)
		KEEP(getppid());
}

FRAME static void callers(long rounds)
{
	for (long i = 0; i < rounds; i++) {
		thirty();
		seventy();
	}
}

FRAME static void recursion(long depth)
{
	if (depth > 1)
		recursion(depth - 1);
	else
		KEEP(getppid());
	KEEP(0);
}

/* The same with a frame pointer and frames of 200 bytes, which soon outgrow a copy. */
FRAME static void wide_recursion(long depth)
{
	char bytes[200];

	if (depth > 1)
		wide_recursion(depth - 1);
	else
		KEEP(getppid());
	KEEP(bytes);
	KEEP(__builtin_frame_address(0));
}

FRAME static void resident(long size)
{
	KEEP(memset(alloca(size), 0, size));
	leaf();
}

FRAME static void sparse(long size)
{
	KEEP(alloca(size));
	leaf();
}

FRAME static void realigned(long size)
{
	char aligned[64] __attribute__((aligned(64)));

	KEEP(aligned);
	KEEP(alloca(size));
	leaf();
}

FRAME static void handler(int number)
{
	leaf();
	KEEP(number);
}

FRAME static void raise_with(int flags)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler, .sa_flags = flags }, NULL);
	KEEP(kill(getpid(), SIGUSR1));
}

FRAME static void signalled(long unused)
{
	raise_with(0);
	raise_with(SA_SIGINFO);
	KEEP(unused);
}

FRAME static void alternate(long unused)
{
	sigaltstack(&(stack_t){ .ss_sp = other_stack, .ss_size = sizeof(other_stack) }, NULL);
	raise_with(SA_ONSTACK);
	KEEP(unused);
}

FRAME static void *in_thread(void *argument)
{
	leaf();
	return argument;
}

FRAME static void threads(long count)
{
	pthread_t thread;

	while (count-- && !pthread_create(&thread, NULL, in_thread, NULL))
		pthread_join(thread, NULL);
}

FRAME static int in_clone(void *argument)
{
	leaf();
	return argument != NULL;
}

FRAME static void cloned(long count)
{
	while (count--)
		waitpid(clone(in_clone, other_stack + sizeof(other_stack), SIGCHLD, NULL), NULL, 0);
}

FRAME static void forked(long count)
{
	while (count--) {
		if (!fork()) {
			leaf();
			_exit(0);
		}
		wait(NULL);
	}
}

/* Each child lives for about a millisecond, and calls before and after its exec. */
FRAME static void vforked(long count)
{
	for (volatile long i = 0; i < count; i++) {
		if (!vfork()) {
			leaf();
			execl("/proc/self/exe", "stack_shapes", "recursion", "1", NULL);
			_exit(1);
		}
		wait(NULL);
	}
}

#ifdef __GLIBC__
FRAME static void in_context(void)
{
	leaf();
	KEEP(0);
}

FRAME static void context(long unused)
{
	ucontext_t outer, inner;

	getcontext(&inner);
	inner.uc_stack = (stack_t){ .ss_sp = other_stack, .ss_size = sizeof(other_stack) };
	inner.uc_link = &outer;
	makecontext(&inner, in_context, 0);
	swapcontext(&outer, &inner);
	KEEP(unused);
}
#endif

FRAME static void vdso(long count)
{
	struct timespec now;

	while (count--)
		clock_gettime(CLOCK_MONOTONIC, &now);
}

/* Needs its frame pointer, which /proc does not tell of a blocked thread. */
FRAME static void blocked(long unused)
{
	char byte;

	KEEP(__builtin_frame_address(0));
	puts("ready");
	fflush(stdout);
	KEEP(read(0, &byte, 1) + unused);
}

#ifdef __x86_64__
void without_cfi(void (*callback)(void));
void with_hard_cfi(void (*callback)(void));

/* The second finds its CFA at 8 + *(rsp + 8 * rbx), as OpenSSL's bignum code does. */
__asm__(".pushsection .text\n"
	".type without_cfi, @function\n"
	"without_cfi:\n"
	"	push %rbp; push %rbx; sub $24, %rsp\n"
	"	mov $1, %ebp; mov $2, %ebx\n"
	"	call *%rdi\n"
	"	add $24, %rsp; pop %rbx; pop %rbp; ret\n"
	".size without_cfi, . - without_cfi\n"
	".type with_hard_cfi, @function\n"
	"with_hard_cfi:\n"
	"	.cfi_startproc\n"
	"	mov %rsp, %rax\n"
	"	.cfi_def_cfa_register %rax\n"
	"	push %rbx\n"
	"	.cfi_offset %rbx, -16\n"
	"	sub $64, %rsp; and $-32, %rsp\n"
	"	mov $3, %ebx; mov %rax, (%rsp,%rbx,8)\n"
	"	.cfi_escape 0x0f, 10, 0x77, 0, 0x73, 0, 0x38, 0x1e, 0x22, 0x06, 0x23, 8\n"
	"	call *%rdi\n"
	"	mov (%rsp,%rbx,8), %rax\n"
	"	.cfi_def_cfa %rax, 8\n"
	"	mov -8(%rax), %rbx\n"
	"	.cfi_restore %rbx\n"
	"	mov %rax, %rsp; ret\n"
	"	.cfi_endproc\n"
	".size with_hard_cfi, . - with_hard_cfi\n"
	".popsection");

FRAME static void assembly(long size)
{
	KEEP(alloca(size));
	without_cfi(leaf);
}

FRAME static void expression(long size)
{
	KEEP(alloca(size));
	with_hard_cfi(leaf);
}

typedef void generated_code(void (*callback)(void));

/* With a frame pointer if asked, and else with 0 in its place. */
static generated_code *generate(long keeps_frame_pointer)
{
	/* push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret */
	static const char with[] = "\x55\x48\x89\xe5\xff\xd7\x5d\xc3";
	static const char without[] = "\x55\x48\x31\xed\xff\xd7\x5d\xc3";
	void *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	return memcpy(code, keeps_frame_pointer ? with : without, sizeof(with));
}

FRAME static void generated(long keeps_frame_pointer)
{
	generate(keeps_frame_pointer)(leaf);
}

/* Tells where the code is, and waits for the end of its input while a perf map is written. */
FRAME static void listed(long unused)
{
	generated_code *code = generate(1);

	printf("%d %lx\n", getpid(), (unsigned long)code);
	fflush(stdout);
	KEEP(getchar());
	code(leaf);
	KEEP(unused);
}
#endif

/* clang-format off */
#define SHAPE(name) { #name, name }
/* clang-format on */

static const struct {
	const char *name;
	void (*run)(long number);
} shapes[] = {
	SHAPE(callers),   SHAPE(recursion),  SHAPE(wide_recursion), SHAPE(resident), SHAPE(sparse),
	SHAPE(realigned), SHAPE(signalled),  SHAPE(alternate),      SHAPE(threads),  SHAPE(cloned),
	SHAPE(forked),    SHAPE(vforked),    SHAPE(vdso),           SHAPE(blocked),
#ifdef __GLIBC__
	SHAPE(context),
#endif
#ifdef __x86_64__
	SHAPE(assembly),  SHAPE(expression), SHAPE(generated),      SHAPE(listed),
#endif
};

/* Built as a library, this file gives the same shapes to a program that is only a main(). */
#ifdef LIBRARY
#define main library_main
int main(int argc, char **argv);
#endif

int main(int argc, char **argv)
{
	size_t count = sizeof(shapes) / sizeof(shapes[0]);

	for (int i = 1; i < argc; i++) {
		size_t shape = 0;
		long number = 1;

		while (shape < count && strcmp(shapes[shape].name, argv[i]))
			shape++;
		if (shape == count) {
			fprintf(stderr, "no such shape: %s\n", argv[i]);
			return 2;
		}
		if (i + 1 < argc && argv[i + 1][0] <= '9')
			number = atol(argv[++i]);
		shapes[shape].run(number);
	}
	return 0;
}
