# SPDX-License-Identifier: GPL-2.0
"""The stored series, and the trees and mail that are made from them."""
