# SPDX-License-Identifier: GPL-2.0
"""How 'make demo' reads perf's samples and lays out its table."""

import unittest

from kseries.commands.demo import Profile, table


def profile(*samples):
    return Profile.parse("SSE", "".join(f" {pid} ffff8000 {name}\n" for pid, name in samples))


class Demo(unittest.TestCase):
    def test_a_functions_copies_add_up_and_idle_is_left_out(self):
        samples = (7, "finish_task_switch.isra.0"), (7, "finish_task_switch"), (0, "do_idle")
        self.assertEqual(profile(*samples).top(), [("finish_task_switch", 100)])

    def test_a_long_name_is_marked_and_keeps_to_its_column(self):
        lines = table([profile((7, "x" * 60)), profile((7, "pipe_read"))]).splitlines()
        self.assertEqual(lines[2], f"100.0% {'x' * 31}... 100.0% pipe_read")
