# SPDX-License-Identifier: GPL-2.0
"""How 'make demo' reads perf's samples and lays them out."""

import re
import unittest

from kseries.commands.demo import Profile, flame_graph, table


def profile(*samples):
    return Profile.parse("SSE", "".join(f" {pid} ffff8000 {name}\n" for pid, name in samples))


class Demo(unittest.TestCase):
    def test_a_functions_copies_add_up_and_idle_is_left_out(self):
        samples = (7, "finish_task_switch.isra.0"), (7, "finish_task_switch"), (0, "do_idle")
        self.assertEqual(profile(*samples).top(), [("finish_task_switch", 100)])

    def test_a_long_name_is_marked_and_keeps_to_its_column(self):
        lines = table([profile((7, "x" * 60)), profile((7, "pipe_read"))]).splitlines()
        self.assertEqual(lines[2], f"100.0% {'x' * 31}... 100.0% pipe_read")

    def test_the_flame_graph_stands_on_the_callers_and_leaves_idle_out(self):
        sample = "{} \n\t ffff10 {}\n\t ffff20 caller\n\n".format
        graph = flame_graph("SSE", sample(7, "a.isra.0") + sample(70, "b") + sample(0, "do_idle"))
        boxes = re.findall(r'<title>(\S+) \((\d+) samples.*?y="([\d.]+)"', graph, re.DOTALL)
        rows = [box[:2] for box in sorted(boxes, key=lambda box: (-float(box[2]), box[0]))]
        self.assertEqual(rows, [("all", "2"), ("caller", "2"), ("a", "1"), ("b", "1")])
