/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* dbus-daemon does not learn that a unit which it asked for has failed, and lets the call wait for up to two
 * minutes. So the client asks systemd. */

#include <string.h>

#include "client/internal.h"

#define QUESTION_TIMEOUT_USEC USEC_PER_SEC

/* The state may be "failed" from an earlier start. The bus has asked systemd for a new one before we get
 * here, so in that case the unit also has a systemd job pending. */
static bool unit_has_failed(sd_bus *bus) {
        _cleanup_message_ sd_bus_message *call = NULL, *reply = NULL;
        const char *state;
        uint32_t job;

        int r = sd_bus_message_new_method_call(bus, &call, "org.freedesktop.systemd1",
                                               "/org/freedesktop/systemd1",
                                               "org.freedesktop.systemd1.Manager", "ListUnitsByNames");
        if (r >= 0)
                r = sd_bus_message_set_auto_start(call, false);
        if (r >= 0)
                r = sd_bus_message_append(call, "as", 1, UNIT_NAME);
        if (r >= 0)
                r = sd_bus_call(bus, call, QUESTION_TIMEOUT_USEC, NULL, &reply);
        if (r >= 0)
                r = sd_bus_message_read(reply, "a(ssssssouso)", 1, NULL, NULL, NULL, &state, NULL, NULL,
                                        NULL, &job, NULL, NULL);
        return r > 0 && strcmp(state, "failed") == 0 && job == 0;
}

Activation activation_state(sd_bus *bus) {
        _cleanup_bus_error_ sd_bus_error cause = SD_BUS_ERROR_NULL;

        if (sd_bus_call_method(bus, "org.freedesktop.DBus", "/org/freedesktop/DBus", "org.freedesktop.DBus",
                               "GetNameOwner", &cause, NULL, "s", BUS_NAME) >= 0)
                return ACTIVATION_DONE;
        return sd_bus_error_has_name(&cause, SD_BUS_ERROR_NAME_HAS_NO_OWNER) && unit_has_failed(bus)
                       ? ACTIVATION_FAILED
                       : ACTIVATION_PENDING;
}
