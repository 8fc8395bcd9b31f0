# make          the cortado command and libjvm.so, in target/release
# make run      a Java example on them
# make install  under PREFIX (/usr/local), staged in DESTDIR if that is set; make uninstall undoes it
# make dist     a tarball and a Debian package, in target/dist
# make test     unit and end-to-end tests; ONLY=word runs those whose names contain the word
# make bench    times beside HotSpot; ARGS='javac --runs 5' chooses what and how often
# make fuzz     random programs in each tier; ARGS='--count 20000' chooses how many
# make lint     formatting, clippy and shellcheck

CARGO ?= cargo
PREFIX ?= /usr/local
# Without its default feature, the command uses the library beside it.
PRODUCT := -p cortado -p cortado-jvm --no-default-features
export PREFIX DESTDIR

# libffi's build script fails below a folder with a space in its name. There, `target` links to a folder elsewhere.
ifneq ($(words $(CURDIR)),1)
export CARGO_TARGET_DIR := $(shell [ -d target ] || ln -sfn "$$(mktemp -d /var/tmp/cortado.XXXXXX)" target; realpath target)
endif

.PHONY: all run install uninstall dist test bench fuzz lint clean compiler jdk

all: compiler
	$(CARGO) build --release $(PRODUCT)

run: all jdk
	target/release/cortado java --jdk "$$(scripts/need jdk)" examples/Orders.java

# It builds only what is missing, since root may have no Rust.
install: target/release/cortado target/release/libjvm.so
	scripts/install target/release "$$DESTDIR$$PREFIX"

target/release/cortado target/release/libjvm.so &:
	$(MAKE) all

uninstall:
	scripts/install --remove "$$DESTDIR$$PREFIX"

dist: all
	@scripts/need dpkg
	scripts/dist target/release target/dist

# Test programs always unwind. Building the product the same way lets the two share their libraries.
test: export CARGO_PROFILE_DEV_PANIC = unwind
test: compiler jdk
	-@scripts/need asm
	$(CARGO) build --workspace --all-targets
	$(CARGO) test --workspace --tests -- $(ONLY)

bench: all jdk
	$(CARGO) run --release -p cortado-tests --bin cortado-bench -- $(ARGS)

fuzz: all jdk
	$(CARGO) run --release -p cortado-tests --bin cortado-fuzz -- $(ARGS)

lint: compiler
	@scripts/need shellcheck
	$(CARGO) fmt --check
	$(CARGO) clippy --all-targets -- -D warnings
	shellcheck .ci/run scripts/*

clean:
	$(CARGO) clean

compiler:
	@scripts/need cc

# After the compiler, since two installations cannot run at once.
jdk: compiler
	@scripts/need jdk >/dev/null
