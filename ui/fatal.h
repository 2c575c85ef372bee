/* The one way out that skips ordinary clean-up: out_of_memory(), which fatal.c defines. */
#pragma once

/* @restore runs before the message, so that it lands on a usable terminal. NULL removes it. */
void fatal_set_hook(void (*restore)(void));
