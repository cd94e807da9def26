"""libbroodmalloc.so, preloaded into programs that know nothing of it."""
import os
import random
import signal
import sys

import pytest
from harness import BUILD, ROOT
from heap_programs import POLICIES, assert_aborts, output_of, run

LIBRARY = BUILD / "libbroodmalloc.so"
PROGRAMS = ROOT / "tests/bench/malloc/programs"
EDGES = ["impossible_sizes", "zero_sizes", "alignments", "realloc_keeps_contents"]
either_libc = pytest.mark.parametrize("build", [BUILD, BUILD / "musl"], ids=["glibc", "musl"])

PYTHON = """
import concurrent.futures as futures, hashlib, json, multiprocessing
def digest(n):
    return hashlib.sha1(json.dumps({i: [str(i)] * (i % 9) for i in range(n)}).encode()).hexdigest()
print(list(futures.ThreadPoolExecutor(4).map(digest, range(9000, 9008))))
print(multiprocessing.get_context("fork").Pool(2).map(digest, range(9000, 9008)))
"""
SCRIPTS = {
    "php": f"USE_ZEND_ALLOC=0 php {ROOT}/tests/bench/malloc/objects.php 200000",
    "php with extensions": f"USE_ZEND_ALLOC=0 php {PROGRAMS}/shop.php 5 </dev/null",
    "php on its own heap": f"php {PROGRAMS}/shop.php 5 </dev/null",
    "node": f"node {PROGRAMS}/buffers.js 3 </dev/null",
    "python": f"PYTHONMALLOC=malloc {sys.executable} -c '{PYTHON}'",
    "lua": f"lua5.4 {ROOT}/tests/bench/malloc/trees.lua 12",
    "git": f"""rm -rf repository && cp -r {ROOT}/allocator repository && cd repository &&
        export HOME=$PWD GIT_AUTHOR_DATE='1000000000 +0000' GIT_COMMITTER_DATE='1000000000 +0000' &&
        git init -q -b main && git config user.name a && git config user.email a@example.org &&
        git add . && git commit -qm one && sed -i s/heap/pile/ *.c && git commit -qam two &&
        git gc -q --aggressive && git fsck --no-progress && git log -p""",
    "gcc": f"gcc -O2 -D_GNU_SOURCE -I{ROOT} -S -o - {ROOT}/allocator/run.c",
    "sort": "sort --parallel=2 -S 64M lines",
    "xz": "xz -T2 -0 --block-size=256KiB <lines >lines.xz && cksum lines.xz && xz -T2 -dc lines.xz",
}


def dropin(build, case, **environment):
    return run(build / "heap/dropin", case, LD_PRELOAD=build / LIBRARY.name, **environment)


@pytest.mark.parametrize("name", SCRIPTS)
def test_real_program_gives_the_same_output(folder, name):
    (folder / "lines").write_text(random.Random(1).randbytes(900_000).hex("\n", 3))
    command = ["bash", "-c", f"cd {folder} && {SCRIPTS[name]}"]
    expected = output_of(run(*command))
    assert expected and output_of(run(*command, LD_PRELOAD=LIBRARY)) == expected


@either_libc
@pytest.mark.parametrize("case", [
    *EDGES, "memory_returns", "address_space_limit", "threads_come_and_go",
    "child_reuses_what_it_inherits", "child_starts_on_small_pages"])
def test_behaviour(build, case):
    output_of(dropin(build, case))


@pytest.mark.parametrize("case", [
    "idle_threads", "busy_threads_gone_idle", "busy_threads_in_a_sandbox", "sparse_blocks",
    "sparse_blocks_after_dense_ones", "sparse_blocks_after_an_untouched_table",
    "partly_filled_blocks_after_dense_ones", "vast_sparse_blocks", "dense_memory_gets_huge_pages",
    "vast_block_gets_huge_pages", "freed_for_an_idle_thread", "trimmed_for_an_idle_thread",
    "swinging_threads_gone_idle", "buffers_grow_in_turn", "fork_beside_streams",
    "memory_is_kept_for_a_batch_that_comes_again"])
def test_footprint(case):
    # The caches' common budget grows with the number of processors.
    one_processor = ["taskset", "-c", min(os.sched_getaffinity(0))]
    output_of(run(*one_processor, BUILD / "heap/footprint", case, LD_PRELOAD=LIBRARY))


@pytest.mark.parametrize("program, library", [("deepbind", LIBRARY), ("deepbind-linked", "")],
                         ids=["preloaded", "linked"])
def test_deeply_bound_library_shares_the_heap(program, library):
    output_of(run(BUILD / "heap" / program, "plugins_work", LD_PRELOAD=library))
    assert_aborts(run(BUILD / "heap" / program, "double_free", LD_PRELOAD=library),
                  "double free of")


def test_merely_opening_the_library_changes_nothing():
    script = (f"import ctypes; ctypes.CDLL('{LIBRARY}'); libc = ctypes.CDLL('libc.so.6');"
              "libc.strdup.restype = ctypes.c_void_p; libc.free(ctypes.c_void_p(libc.strdup(b'')))")
    output_of(run(sys.executable, "-c", script))


@pytest.mark.parametrize("case", EDGES)
def test_glibc_behaves_the_same_at_the_edges(case):
    output_of(dropin(BUILD, case, BROOD_HEAP="system"))


@either_libc
def test_misuse_aborts(build):
    assert_aborts(dropin(build, "double_free"), "double free of")


def test_system_heap_is_the_next_malloc():
    assert "tcache" in dropin(BUILD, "double_free", BROOD_HEAP="system").stderr
    assert set(output_of(dropin(BUILD, "keys", BROOD_HEAP="system")).split()) == {"0"}


@either_libc
@pytest.mark.parametrize("policy", ["", "off", *POLICIES])
def test_keys_with_and_without_fork_handlers(build, policy):
    keys = output_of(dropin(build, "keys", BROOD_REKEY=policy)).split()
    assert len(keys) == 5 and len(set(keys)) == (1 if policy in ("off", "opt-out") else 5)


@either_libc
def test_unknown_policy_is_refused(build):
    result = dropin(build, "keys", BROOD_REKEY="lazzy")
    assert result.returncode == -signal.SIGABRT
    assert result.stderr == "brood heap: BROOD_REKEY must be lazy, eager or opt-out\n"


@pytest.mark.parametrize("policy", POLICIES)
def test_key_of_a_php_child(policy):
    script = """$heap = FFI::cdef("uint64_t brood_heap_key_id(void);");
        $parent = $heap->brood_heap_key_id();
        if (pcntl_fork()) pcntl_wait($status);
        else echo $heap->brood_heap_key_id() == $parent ? "shared" : "own";"""
    output = output_of(run("php", "-r", script, USE_ZEND_ALLOC=0, LD_PRELOAD=LIBRARY,
                           BROOD_REKEY=policy))
    assert output == ("shared" if policy == "opt-out" else "own")


def test_cxx_operators():
    output_of(run(BUILD / "heap/operators", "standard", LD_PRELOAD=LIBRARY))
    output_of(run(BUILD / "heap/operators-replaced", "replaced", LD_PRELOAD=LIBRARY))
    assert_aborts(run(BUILD / "heap/operators", "wrong_type", LD_PRELOAD=LIBRARY),
                  "wrong size in a sized free of")


def test_cxx_library_in_a_c_program_throws_when_out_of_memory():
    script = (f"import ctypes; library = ctypes.CDLL('{BUILD}/heap/operators.so');"
              "print(library.out_of_memory_throws() & 1)")
    assert output_of(run(sys.executable, "-c", script, LD_PRELOAD=LIBRARY)) == "1\n"
