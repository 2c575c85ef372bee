/* Has the assembler embed the files in assets/. The Makefile makes this object depend on them. */
#include "assets.h"

#define EMBED(symbol, file)                                                                        \
	__asm__(".pushsection .rodata\n"                                                           \
		".global " #symbol "\n"                                                            \
		".type " #symbol ", %object\n" #symbol ":\n"                                       \
		".incbin \"lib/export/assets/" file "\"\n"                                         \
		".byte 0\n"                                                                        \
		".size " #symbol ", . - " #symbol "\n"                                             \
		".popsection")

EMBED(charts_js, "charts.js");
EMBED(flame_css, "flame.css");
EMBED(flame_js, "flame.js");
EMBED(page_css, "page.css");
EMBED(page_js, "page.js");
