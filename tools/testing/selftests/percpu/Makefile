# SPDX-License-Identifier: GPL-2.0

KDIR ?= $(or $(KBUILD_OUTPUT),$(O),/lib/modules/$(shell uname -r)/build)

TEST_PROGS := run_percpu_test.sh
TEST_PROGS_EXTENDED := run_percpu_bench.sh

# Without a built kernel there is no benchmark.
ifneq ($(wildcard $(KDIR)/Module.symvers),)
TEST_GEN_FILES := percpu_bench.ko
endif

include ../lib.mk

$(OUTPUT)/percpu_bench.ko: FORCE
	$(Q)$(MAKE) -C $(KDIR) O=$(abspath $(KDIR)) \
		M=$(CURDIR)/module MO=$(OUTPUT)/module.out modules
	$(Q)cp $(OUTPUT)/module.out/percpu_bench.ko $@

EXTRA_CLEAN += $(OUTPUT)/module.out

.PHONY: FORCE
