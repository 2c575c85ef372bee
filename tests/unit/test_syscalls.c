/* The syscall tables, choosing from them, and the decoding of arguments. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>

#include "tpprof/syscall/decode.h"

#define REGISTERS(...) ((const u64[SYSCALL_ARGS_MAX]){ __VA_ARGS__ })

static void test_table_is_sorted_and_numbers_are_unique(void **state UNUSED)
{
	const struct syscall *syscall;

	for (size_t i = 0; (syscall = syscall_at(i)); i++) {
		assert_ptr_equal(syscall_named(syscall->name), syscall);
		for (int abi = SYSCALL_ABI_X86_64; abi < SYSCALL_ABI_COUNT; abi++)
			if (syscall->numbers[abi] >= 0)
				assert_ptr_equal(syscall_numbered(abi, syscall->numbers[abi]),
						 syscall);
	}
	assert_int_equal(syscall_number(syscall_abi_of(NULL, false), "openat"), SYS_openat);
}

static void test_catalog(void **state UNUSED)
{
	struct syscall_catalog *catalog = syscall_catalog_new("x86_64");

	assert_string_equal(syscall_by_number(catalog, false, 20)->name, "writev");
	assert_string_equal(syscall_by_number(catalog, true, 20)->name, "getpid");
	assert_string_equal(syscall_by_number(catalog, false, 9999)->name, "syscall_9999");
	assert_string_equal(syscall_by_name(catalog, "newuname")->name, "uname");
	for (s64 number = 10000; number < 20000; number++)
		syscall_by_number(catalog, false, number);
	assert_string_equal(syscall_by_number(catalog, false, 20000)->name, "syscall_other");
	syscall_catalog_free(catalog);
}

static void check_selection(const char *text, const char *chosen, const char *left_out)
{
	struct syscall_selection selection = { 0 };

	assert_null(syscall_selection_add(&selection, text));
	assert_true(syscall_selected(&selection, syscall_named(chosen)));
	assert_false(syscall_selected(&selection, syscall_named(left_out)));
	syscall_selection_release(&selection);
}

static void test_selections(void **state UNUSED)
{
	check_selection("read, WRITE\r\n", "write", "readv");
	check_selection("trace=%file", "execve", "read");
	check_selection("network", "connect", "openat");
	check_selection("%process,%memory", "mmap", "read");
	check_selection("open*", "openat2", "close");
	check_selection("!futex,read", "write", "futex");
	check_selection("syscalls:sys_enter_newstat", "stat", "fstat");
}

static void check_on(enum syscall_abi abi, const char *name, const u64 *registers,
		     const char *expected)
{
	struct call_entry call = { syscall_named(name), abi, .registers = registers };
	struct outbuf out = { 0 };

	call_print_arguments(&call, &out);
	assert_string_equal(out_cstr(&out), expected);
	out_release(&out);
}

static void check(const char *name, const u64 *registers, const char *expected)
{
	check_on(SYSCALL_ABI_X86_64, name, registers, expected);
}

static void test_arguments(void **state UNUSED)
{
	check("openat", REGISTERS((u32)AT_FDCWD, 0, 02000000, 0666),
	      "AT_FDCWD, NULL, O_RDONLY|O_CLOEXEC");
	check("openat", REGISTERS(3, 16, 01101, 0644), "3, 0x10, O_WRONLY|O_CREAT|O_TRUNC, 0644");
	check("open", REGISTERS(16, 0x40000002), "0x10, O_RDWR|0x40000000");
	check("access", REGISTERS(16, 0), "0x10, F_OK");
	check("mmap", REGISTERS(0, 4096, 3, 0x22, UINT32_MAX, 0),
	      "NULL, 4096, PROT_READ|PROT_WRITE, MAP_PRIVATE|MAP_ANONYMOUS, -1, 0");
	check("kill", REGISTERS((u64)-1, 9), "-1, SIGKILL");
	check("kill", REGISTERS(5, 34), "5, SIGRT_2");
	check("futex", REGISTERS(16, 129, 1, 7, 7, 7), "0x10, FUTEX_WAKE|FUTEX_PRIVATE_FLAG, 1");
	check("socket", REGISTERS(10, 02000001, 6),
	      "AF_INET6, SOCK_STREAM|SOCK_CLOEXEC, IPPROTO_TCP");
	check("fcntl", REGISTERS(1, F_GETFL, 99), "1, F_GETFL");
	check("clone", REGISTERS(0x1200011),
	      "SIGCHLD|CLONE_CHILD_CLEARTID|CLONE_CHILD_SETTID, NULL, NULL, NULL, 0");
}

static void test_other_abis(void **state UNUSED)
{
	check_on(SYSCALL_ABI_I386, "pread64", REGISTERS(3, 16, 1, 2, 1), "3, 0x10, 1, 4294967298");
	check_on(SYSCALL_ABI_ARM, "pread64", REGISTERS(3, 16, 1, 9, 2, 1),
		 "3, 0x10, 1, 4294967298");
	check_on(SYSCALL_ABI_ARM, "readahead", REGISTERS(3, 9, 2, 1, 5), "3, 4294967298, 5");
	check_on(SYSCALL_ABI_I386, "mmap", REGISTERS(16, 1, 1, 1, 1, 1), "0x10");
	check_on(SYSCALL_ABI_ARM64, "openat", REGISTERS(3, 16, 040000),
		 "3, 0x10, O_RDONLY|O_DIRECTORY");
}

static void check_result(const char *name, s64 result, const char *expected)
{
	struct outbuf out = { 0 };

	call_print_result(&(struct call_entry){ .syscall = syscall_named(name) }, result, &out);
	assert_string_equal(out_cstr(&out), expected);
	out_release(&out);
}

static void check_fcntl_result(u64 command, s64 result, const char *expected)
{
	struct outbuf out = { 0 };

	call_print_result(&(struct call_entry){ syscall_named("fcntl"), SYSCALL_ABI_X86_64,
						.registers = REGISTERS(3, command) },
			  result, &out);
	assert_string_equal(out_cstr(&out), expected);
	out_release(&out);
}

static void test_results(void **state UNUSED)
{
	check_fcntl_result(F_GETFL, 0x802, "0x802 (flags O_RDWR|O_NONBLOCK)");
	check_fcntl_result(F_GETFD, 1, "0x1 (flags FD_CLOEXEC)");
	check_fcntl_result(F_GETFD, 0, "0");
	check_fcntl_result(F_DUPFD, 10, "10");
	check_result("read", 12, "12");
	check_result("mmap", 0x7f0000001000, "0x7f0000001000");
	check_result("open", -ENOENT, "-1 ENOENT (No such file or directory)");
	check_result("open", -4000, "-1 errno 4000");
	check_result("lseek", -4096, "-4096");
	assert_int_equal(errno_number("eagain"), EAGAIN);
	assert_true(errno_is_restart(errno_number("ERESTARTSYS")));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_table_is_sorted_and_numbers_are_unique),
		cmocka_unit_test(test_catalog),
		cmocka_unit_test(test_selections),
		cmocka_unit_test(test_arguments),
		cmocka_unit_test(test_other_abis),
		cmocka_unit_test(test_results),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
