# SPDX-License-Identifier: GPL-2.0
"""Kernel builds, QEMU, firmware and guests."""
