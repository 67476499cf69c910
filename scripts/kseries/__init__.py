# SPDX-License-Identifier: GPL-2.0
"""Apply, build, boot and test the project's kernel patch series.

Each package imports only those after it: commands, harness, machine, stack, host.
"""
