# SPDX-License-Identifier: LGPL-2.1-or-later
"""Measures sqfsd beside other SquashFS tools. sqfsd-benchmarks(7) gives the method."""
