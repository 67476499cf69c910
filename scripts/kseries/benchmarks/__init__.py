# SPDX-License-Identifier: GPL-2.0
"""One module for each value of BENCH. Its measure() compares kernels and returns rows."""
