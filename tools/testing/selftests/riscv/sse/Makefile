# SPDX-License-Identifier: GPL-2.0

KDIR ?= $(or $(KBUILD_OUTPUT),$(O),/lib/modules/$(shell uname -r)/build)

TEST_GEN_PROGS := sse_user sse_perf

# Without a built kernel there is no module, and the tests that need it skip.
ifneq ($(wildcard $(KDIR)/Module.symvers),)
TEST_GEN_FILES := sse_helper.ko
endif

LOCAL_HDRS += helper.h sampler.h module/sse_helper.h
LDLIBS += -pthread

include ../../lib.mk

$(OUTPUT)/sse_helper.ko: FORCE
	$(Q)$(MAKE) -C $(KDIR) M=$(CURDIR)/module MO=$(OUTPUT)/module.out modules
	$(Q)cp $(OUTPUT)/module.out/sse_helper.ko $@

EXTRA_CLEAN += $(OUTPUT)/module.out

.PHONY: FORCE
