/* The actions that mean the same in every view. The table in actions.c binds them to keys. */
#pragma once

#include "ui/tui/actions.h"

typedef void command_fn(struct browser *browser, enum action action);

command_fn show_view, show_source, switch_event, go_back, quit; /* commands.c */
command_fn zoom_in, choose_zoom, choose_thread, zoom_to_binary; /* zoom.c */
command_fn choose_keys, choose_weight, choose_filter;           /* settings.c */
command_fn toggle_trimming, toggle_parked;                      /* settings.c */
command_fn show_keys, show_quality, show_output;                /* pages.c */
command_fn start_search, repeat_search;                         /* search.c */
command_fn choose_range;                                        /* strip.c */
command_fn toggle_instead;                                      /* commands.c */
command_fn show_heat_map;                                       /* heat_view.c */
command_fn steer_live;                                          /* live.c */
