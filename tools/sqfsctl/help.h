/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "common/command.h"

void help_print_overview(const Verb *const *verbs);
int help_print_verb(const Verb *verb, Error *error);
