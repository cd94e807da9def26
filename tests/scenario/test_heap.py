"""The heap as the daemon drives it: misuse, re-keying, freezing and the model."""
import signal

import pytest
from harness import BUILD, MODULES
from heap_programs import POLICIES, assert_aborts, output_of, run

PROGRAMS = BUILD / "heap"
OVERWRITTEN = "overwritten link in the free block"
MISUSES = {
    "double free of": [
        "double_free", "double_free_interleaved", "double_free_here_then_there",
        "double_free_there_then_here", "double_free_there_twice", "double_free_inherited",
        "double_free_after_parent", "double_free_large", "double_free_inherited_large",
        "double_free_deeply_cached"],
    "free of the interior pointer": [
        "interior_free", "interior_free_unaligned", "interior_free_inherited",
        "interior_free_large"],
    "free of the foreign pointer": ["foreign_free_stack", "foreign_free_static"],
    OVERWRITTEN: [
        "overwritten_link_cached", "overwritten_link_listed", "overwritten_link_in_emptied_run",
        "overwritten_link_deeply_cached", "overwritten_link_on_its_way_to_the_list"],
    "link copied from another slot into the free block": [
        "copied_link_cached", "copied_link_listed"],
    "wrong size in a sized free of": ["wrong_size", "wrong_size_large", "wrong_size_aligned"],
    "realloc of the freed block": ["realloc_freed", "realloc_freed_inherited"],
}
either_heap = pytest.mark.parametrize("heap", ["frozen", "plain"])
every_policy = pytest.mark.parametrize("policy", POLICIES)


def rekey(heap, policy, case):
    return run(PROGRAMS / "rekey", heap, policy, case)


@pytest.mark.parametrize("process", ["building", "master", *POLICIES])
@pytest.mark.parametrize("case, message", [
    pytest.param(case, message, id=case) for message, cases in MISUSES.items() for case in cases])
def test_misuse_aborts_with_its_message(process, case, message):
    assert_aborts(run(PROGRAMS / "misuse", process, case), message)


def test_corruption_goes_to_the_reporter():
    result = run(PROGRAMS / "misuse", "lazy", "reported")
    assert (result.returncode, result.stderr) == (-signal.SIGABRT, "")
    assert result.stdout.startswith("brood heap: double free of 0x")


@either_heap
@every_policy
def test_inherited_free_slots_are_used_again(heap, policy):
    output_of(rekey(heap, policy, "intact_links"))


@either_heap
@pytest.mark.parametrize("case", ["garbage_links", "forged_links", "forged_links_without_handlers"])
def test_lazy_child_follows_no_inherited_link(heap, case):
    output_of(rekey(heap, "lazy", case))


@either_heap
def test_eager_child_follows_no_forged_link(heap):
    output_of(rekey(heap, "eager", "forged_links"))


@either_heap
def test_eager_child_aborts_at_start_on_a_corrupt_link(heap):
    assert_aborts(rekey(heap, "eager", "start_with_one_corrupt_link"), OVERWRITTEN)


@either_heap
def test_opt_out_child_aborts_when_it_meets_a_corrupt_link(heap):
    output_of(rekey(heap, "opt-out", "start_with_one_corrupt_link"))
    assert_aborts(rekey(heap, "opt-out", "garbage_links"), OVERWRITTEN)


def test_freezing_aborts_on_a_corrupt_link():
    assert_aborts(rekey("plain", "lazy", "freeze_with_one_corrupt_link"), OVERWRITTEN)


@either_heap
def test_eager_rewrites_every_link_and_lazy_none(heap):
    links, old, own = map(int, output_of(rekey(heap, "eager", "count_links")).split())
    assert (old, own) == (0, links)
    links, old, own = map(int, output_of(rekey(heap, "lazy", "count_links")).split())
    assert (old, own) == (links, 0)


@either_heap
@every_policy
def test_keys_of_a_family(heap, policy):
    keys = output_of(rekey(heap, policy, "family_keys")).split()
    assert len(keys) == 5 and len(set(keys)) == (1 if policy == "opt-out" else 5)


@either_heap
@every_policy
def test_child_holds_its_parents_keys_only_if_it_opts_out(heap, policy):
    result = rekey(heap, policy, "parent_secret_is_erased")
    assert result.returncode == (1 if policy == "opt-out" else 0), result.stderr


@pytest.mark.parametrize("case", [
    "moves_without_doubling", "leaves_zeros_out", "favours_forks",
    "refuses_beside_a_thread", "child_stays_small"])
def test_freezing(case):
    output_of(run(PROGRAMS / "freeze", "lazy", case))


@every_policy
@pytest.mark.parametrize("case", [
    "without_huge_pages", "writes_stay_private", "calloc_gives_zeros", "makes_few_system_calls"])
def test_child_of_a_frozen_heap(policy, case):
    output_of(run(PROGRAMS / "freeze", policy, case))


def sharing(heap, policy, case):
    output_of(run(PROGRAMS / "sharing", heap, policy, case))


@pytest.mark.parametrize("heap, policy", [
    ("frozen", "lazy"), ("frozen", "opt-out"), ("plain", "lazy")])
@pytest.mark.parametrize("case", [
    "jobs_copy_nothing", "growth_costs_only_itself", "freed_dataset_is_given_back"])
def test_private_memory_follows_the_jobs_and_not_the_garbage(heap, policy, case):
    sharing(heap, policy, case)


@pytest.mark.parametrize("case", [
    "zeros_in_one_block", "zeros_among_data", "zeros_in_countless_places", "few_zeros_among_data"])
def test_reading_zeros_allocates_nothing(case):
    sharing("frozen", "lazy", case)


@either_heap
@pytest.mark.parametrize("policy", ["lazy", "eager"])
@pytest.mark.parametrize("case", ["protection_holds", "advice_holds"])
def test_what_the_build_did_to_its_pages_holds(heap, policy, case):
    sharing(heap, policy, case)


@pytest.mark.parametrize("limit", ["soft", "hard", "tiny"])
def test_freezing_under_a_limit_on_file_size(limit):
    sharing("frozen", "lazy", f"{limit}_file_size_limit")


@every_policy
def test_freezing_a_forked_copy_of_a_process_with_threads(policy):
    sharing("frozen", policy, "copy_of_a_process_with_threads")


@pytest.mark.parametrize("seed", range(6))
def test_agrees_with_the_model(seed):
    output_of(run(PROGRAMS / "model", seed, 20000))


@pytest.mark.parametrize("seed", range(2))
def test_threads_are_clean_under_thread_sanitizer(seed):
    # ThreadSanitizer cannot cope with as much address randomization as newer kernels have.
    fixed_addresses = ["setarch", "-R"] if run("setarch", "-R", "true").returncode == 0 else []
    output_of(run(*fixed_addresses, BUILD / "tsan/heap/model", seed, 4000,
                  TSAN_OPTIONS="halt_on_error=1 report_thread_leaks=0 atexit_sleep_ms=0"))


def serve_keys(daemon, policy):
    return daemon.start(f"[module:keys]\npath = {MODULES}/heap_keys.so\n[pool:main]\n"
                        f"listen = main.sock\nworkers = 1\nmax_jobs = 1\nrekey = {policy}\n").wire()


@every_policy
def test_keys_in_the_daemon(daemon, policy):
    wire = serve_keys(daemon, policy)
    (build, *first), (_, *second) = wire.call("keys"), wire.call("keys")
    assert all([build, *first, *second]) and build not in first + second
    assert len({*first, *second}) == (1 if policy == "opt-out" else 4)


def test_what_a_thread_of_the_build_allocates_is_frozen(daemon):
    mapping, text = serve_keys(daemon, "lazy").call("where")
    assert "memfd:brood-heap" in mapping and text == "built"
