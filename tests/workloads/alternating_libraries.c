/* build: -O1 -g -ldl */
/*
 * alternating_libraries FIRST SECOND ROUNDS: prints a line, and for each byte of standard input
 * loads, calls and unloads the two libraries in turn, ROUNDS times, and prints another line. Both
 * come to lie at the same address. Each has a function "call".
 */
#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

static void use(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);

	if (!library)
		abort();
	((void (*)(void))dlsym(library, "call"))();
	dlclose(library);
}

int main(int argc, char **argv)
{
	char byte;

	while (argc == 4 && write(STDOUT_FILENO, "\n", 1) == 1 && read(STDIN_FILENO, &byte, 1) == 1)
		for (int round = atoi(argv[3]); round; round--) {
			use(argv[1]);
			use(argv[2]);
		}
	return 0;
}
