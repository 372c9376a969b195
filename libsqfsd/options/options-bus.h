/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Options as an a{sv}. A key is the option's name in the table, and its type follows from OptionType:
 *
 *     switch          b          name              ay
 *     number, size    x          names             aay
 *     owner           (uu)       file, directory   (hay)       the descriptor, and a name for messages
 *     word, words     s          files             a(hay)
 *                                puts              a(hayay)    and the path in the image
 */

#include <systemd/sd-bus.h>

#include "options/option-table.h"

const char *option_signature(const OptionInfo *option);

/* Appends the options that are set. */
int options_to_message(const Options *options, sd_bus_message *message, Error *error);

/* Reads into initialised options, and duplicates descriptors. Returns -ENOKEY for a key that this kind of
 * job does not take, -EPROTOTYPE for a value of the wrong type, and -EINVAL for a bad or repeated one. */
int options_from_message(Options *options, JobKind kind, sd_bus_message *message, Error *error);

/* A file name as `ay`. Reading drops a closing NUL, which GLib sends, and gives -EINVAL for any other. */
int bus_append_name(sd_bus_message *message, const char *name);
int bus_read_name(sd_bus_message *message, char **ret);
