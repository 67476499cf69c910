# SPDX-License-Identifier: GPL-2.0
"""The safeguards of sse-ras, and the tests that miss each."""

from kseries.harness.mutation import FALSE, named

DRIVER = "drivers/acpi/apei/ghes-sse.c"

MUTATIONS = {
    "a mapping for each event": (
        *(DRIVER, "(event - ghes_sse_events)", "(ON ? 0 : {})"),
        *(named("ras-nesting"), "Unable to handle kernel|every record arrived"),
    ),
    "events that are spoken for": (
        *(DRIVER, "ghes_sse_is_spoken_for(id)", FALSE),
        *(named("ras-records"), "one line for each refused source"),
    ),
    "limit on a storm": (
        *(DRIVER, "ghes_sse_is_storm(event)", FALSE),
        *(named("ras-storm"), "events and turns|did not finish"),
    ),
    "release of an event": (
        *(DRIVER, "cancel_delayed_work_sync(&event->check);", "{} if (!ON)"),
        *(named("ras-lifecycle"), "free-after-unbind"),
    ),
    "poll for a lost event": (
        *(DRIVER, "ghes_sse_check_later(event);\n\t}", "if (!ON) {}"),
        *(named("ras-suspend"), "lost"),
    ),
}
