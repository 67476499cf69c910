# SPDX-License-Identifier: GPL-2.0

KDIR ?= $(or $(KBUILD_OUTPUT),$(O),/lib/modules/$(shell uname -r)/build)

TEST_GEN_PROGS := sse_user sse_perf
TEST_GEN_PROGS += pmu_deleg
TEST_GEN_PROGS += sse_perf_callchain
TEST_GEN_PROGS += sse_perf_ustack
TEST_GEN_PROGS += sse_perf_kvm
TEST_GEN_PROGS += sse_sweep
TEST_GEN_PROGS += sse_perf_tracers
TEST_GEN_PROGS += sse_perf_random
TEST_GEN_PROGS += sse_kernel_chains
TEST_GEN_PROGS += sse_user_chains
TEST_GEN_PROGS += sse_perf_timer
TEST_GEN_PROGS_EXTENDED := chain_victim32 chain_victim64
TEST_PROGS := run_sse_test.sh

# Without a built kernel there are no modules, and the tests that need them skip.
ifneq ($(wildcard $(KDIR)/Module.symvers),)
TEST_GEN_FILES := modules
endif

LOCAL_HDRS += $(wildcard *.h module/*.h)
CFLAGS += -O2 -Wall -fno-omit-frame-pointer
LDLIBS += -pthread

include ../../lib.mk

$(OUTPUT)/sse_perf_callchain: CFLAGS += -fno-inline

$(OUTPUT)/sse_user_chains: CFLAGS += -fno-inline
$(OUTPUT)/sse_user_chains: LDLIBS += -ldl
$(OUTPUT)/chain_victim32: VICTIM_FLAGS := -march=rv32imac -mabi=ilp32
$(OUTPUT)/chain_victim64: VICTIM_FLAGS := -march=rv64imac -mabi=lp64

$(OUTPUT)/chain_victim32 $(OUTPUT)/chain_victim64: chain_victim.S chain_victim.h
	$(CC) $(VICTIM_FLAGS) -nostdlib -static -Wl,--build-id=none,-Ttext=0x10000000 $< -o $@

$(OUTPUT)/modules: FORCE
	$(Q)$(MAKE) -C $(KDIR) O=$(abspath $(KDIR)) \
		M=$(CURDIR)/module MO=$(OUTPUT)/module.out modules
	$(Q)rm -rf $@ && mkdir $@ && cp $(OUTPUT)/module.out/*.ko $@

EXTRA_CLEAN += $(OUTPUT)/module.out

.PHONY: FORCE
