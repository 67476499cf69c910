# SPDX-License-Identifier: GPL-2.0
# 'make help' lists the commands. They are in scripts/kseries/commands/.

MAKEFLAGS += --no-builtin-rules
.NOTPARALLEL:

# Hand these over as they were typed, so that $? and $(...) are the guest shell's.
given := $(foreach v,$(.VARIABLES),$(if $(findstring command line,$(origin $v)),$v))
MAKEOVERRIDES :=
override CMD := $(value CMD)
override QEMU_ARGS := $(value QEMU_ARGS)
override ARGS := $(value ARGS)
override PREFIX := $(value PREFIX)
export CMD QEMU_ARGS ARGS PREFIX

goals := $(or $(MAKECMDGOALS),help)
.PHONY: $(goals)
$(goals):
	@python3 -c 'import sys; sys.exit(sys.version_info < (3, 10))' 2>/dev/null || \
		{ echo 'error: Python 3.10 or later is missing: apt install python3' >&2; exit 1; }
	@PYTHONPATH=scripts exec python3 -B -m kseries $@ $(given)
