# SPDX-License-Identifier: GPL-2.0
"""Running the tests and benchmarks in tests/, and reporting their results."""
