"""Lua's garbage is collected in workers, and collecting it leaves the dataset shared."""
import pytest
from harness import BUILD, Daemon
from plugins import lua_section, pool

UNTESTED = "so it leaves Lua's internals alone"

# The strings all but fill Lua's intern table, so that a worker's first few would make it grow.
DATASET = """
local words = {}
for i = 1, (1 << 20) - 2000 do words["word number " .. i] = { i } end
local last_file

local function private_bytes()
  local file <close> = io.open("/proc/self/status")
  return 1024 * file:read("a"):match("RssAnon:%s*(%d+)")
end
local peak = 0
local function litter(count)
  for i = 1, count do
    local garbage = { "unique " .. i, words["word number " .. i] }
    if i % 5000 == 0 then peak = math.max(peak, private_bytes()) end
  end
end
local size = 1024 * collectgarbage("count")

return {
  exit = os.exit,
  size = function() return math.floor(size) end,
  private = function() return math.max(peak, private_bytes()) end,
  find = function(word) return word .. (words[word] and " is known" or " is unknown") end,
  litter = function(count) litter(tonumber(count)) end,
  litter_within = function(count)
    coroutine.wrap(function() coroutine.wrap(litter)(tonumber(count)) end)()
  end,
  collect = function()
    collectgarbage("incremental")
    collectgarbage()
    collectgarbage("step", 1 << 20)
    collectgarbage("stop")
    litter(100000)
  end,
  forget = function() last_file = assert(io.open("jobs.lua")) end,
  open_many = function(count)
    for _ = 1, tonumber(count) do assert(io.open("jobs.lua")) end
  end,
  hoard = function()
    local held = {}
    for i = 1, 20000 do held[i] = { i } end
  end,
}
"""


def library(release):
    path = BUILD / f"lua/{release}/lib/liblua.so"
    assert path.exists(), f"{path} is missing; `make test-luas` installs it"
    return path


def start(daemon, preload):
    """A library that is preloaded takes the place of the system's Lua."""
    head = f"[daemon]\nenvironment = LD_PRELOAD={preload}\n" if preload else ""
    return daemon.start(head + lua_section(daemon, DATASET) + pool(timeout=0),
                        prefix=["prlimit", "--nofile=1024:"])


@pytest.fixture(scope="module", params=["Debian's 5.4.4", "5.4.6", "5.4.8"])
def shared(request, tmp_path_factory):
    daemon = Daemon(tmp_path_factory.mktemp("lua"))
    yield start(daemon, None if "Debian" in request.param else library(request.param))
    daemon.stop()
    assert UNTESTED not in daemon.log()


@pytest.mark.parametrize("jobs, share", [
    ([("find", f"stranger {number}") for number in range(50000)], 0.05),
    ([("litter", 200000)], 0.05),
    ([("litter_within", 200000)], 0.05),
    ([("collect",)], 0.05),
    # Each job holds 1% of the dataset's size, and all of them 200%.
    ([("hoard",)] * 200, 0.035),
    ([("forget",)] * 1500, 0.05),
], ids=["short jobs", "a long job", "coroutines", "collectgarbage", "temporary data", "old files"])
def test_a_big_dataset_stays_shared(shared, jobs, share):
    wire = shared.wire()
    assert wire.call("exit").startswith("CRASHED")  # each case gets a new worker
    assert wire.call("private") < 0.01 * wire.call("size")
    workers = [worker["pid"] for worker in shared.workers()]
    assert set(map(type, wire.pipeline(jobs))) <= {str, type(None)}
    assert wire.call("private") < share * wire.call("size")
    assert wire.call("find", "word number 77") == "word number 77 is known"
    assert [worker["pid"] for worker in shared.workers()] == workers


def test_an_untested_release_is_left_alone(daemon, folder):
    later = folder / "liblua.so"
    later.write_bytes(library("5.4.8").read_bytes().replace(b"Lua 5.4.8  ", b"Lua 5.4.80 "))
    wire = start(daemon, later).wire()
    assert f"this is Lua 5.4.80, {UNTESTED}" in daemon.log()
    size, workers = wire.call("size"), [worker["pid"] for worker in daemon.workers()]

    # Garbage and forgotten files are still collected, without a copy of the dataset.
    assert wire.pipeline([("hoard",)] * 200 + [("forget",)] * 1500) == [None] * 1700
    assert wire.call("open_many", 3000) is None
    assert wire.call("private") < 0.1 * size

    # The intern table is not held, so it grows, and that is the cost that the log names.
    assert wire.call("litter", 200000) is None
    assert 0.1 * size < wire.call("private") < 0.6 * size
    assert wire.call("find", "word number 77") == "word number 77 is known"
    assert [worker["pid"] for worker in daemon.workers()] == workers


def test_a_small_state_is_collected_fully(daemon):
    wire = daemon.start(lua_section(daemon, """
        local held, finalized
        return {
          churn = function()
            local ring = {}
            for i = 1, 1000000 do ring[i % 20000 + 1] = { i } end
            return math.floor(collectgarbage("count"))
          end,
          finalize = function()
            held = setmetatable({}, { __gc = function() finalized = true end })
            for i = 1, 3 do collectgarbage("step") end
            held = nil
            collectgarbage()
            return finalized
          end,
        }""") + pool()).wire()
    assert wire.call("churn") < 10 << 10
    assert wire.call("finalize") == 1
