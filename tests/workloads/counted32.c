/* build: -m32 -static -O2 */
/* Calls getpid 1,000 times. Its 32-bit number is that of writev for 64-bit programs. */
#include <sys/syscall.h>
#include <unistd.h>

int main(void)
{
	for (int i = 0; i < 1000; i++)
		syscall(SYS_getpid);
	return 0;
}
