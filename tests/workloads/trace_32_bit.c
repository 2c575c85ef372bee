/* build: -m32 -static -O1 */
/* Calls getpid 1,000 times. Its number here is that of writev on x86-64. */
#include <sys/syscall.h>
#include <unistd.h>

int main(void)
{
	for (int i = 0; i < 1000; i++)
		syscall(SYS_getpid);
	return 0;
}
