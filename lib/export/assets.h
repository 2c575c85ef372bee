/* The files in assets/, as strings. */
#pragma once

extern const char charts_js[], flame_css[], flame_js[], page_css[], page_js[];
