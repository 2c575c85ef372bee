/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * What every BPF program includes first. These programs are also under the GPL because the kernel
 * lends its helpers for reading memory only to programs that say so.
 */
#pragma once

#include <linux/bpf.h>
#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>

#include <bpf/bpf_helpers.h>

/* Makes the compiler forget what it knows of a value, so that it keeps a check for the verifier. */
#define FORGET(variable) __asm__ volatile("" : "+r"(variable))

char program_license[] SEC("license") = "Dual MIT/GPL";
