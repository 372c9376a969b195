/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The help and the version of every front end, made from its tables of flags.
 *
 * Scripts search these texts to learn what a program can do. squashfs-tools listed every flag and compressor
 * for -help, for --help and without arguments until 4.7, which lists only its sections there. Scripts of
 * both kinds work if the whole help is printed, so it is. */

#include "compat/frontend.h"

/* Looks in the front end's tables, and among the help options that its original has. */
const FrontendFlag *help_find_flag(const Frontend *frontend, const char *word, size_t length);

/* Whether the flag that was given last is a help option after which the original reads no more. */
bool help_ends_parsing(const Command *command);

bool help_is_asked_for(const Command *command);
int help_print(const Frontend *frontend, const Command *command, Error *error);

void help_print_version(const Frontend *frontend);
bool help_version_goes_on(const Frontend *frontend);

/* What the original says on standard output, if anything. The caller still reports the error. */
void help_print_invalid_option(const Frontend *frontend, const char *word);
void help_print_missing_operand(const Frontend *frontend);

/* If there is no such compressor, lists those that there are on standard error, and fails. */
int help_check_compressor(const Frontend *frontend, const char *name, Error *error);
