-- Builds `mib` of records and drops a third of them at random. The job `scratch BYTES` makes and
-- drops that much, in one string if BYTES is odd and else in small ones.
math.randomseed(1)
local kib = tonumber(brood.setting("mib")) * 1024
local records = {}
while collectgarbage("count") < kib do
  records[#records + 1] = { #records, string.rep("x", math.random(41, 1000)) }
end
for n = 1, #records do
  if math.random(3) == 1 then records[n] = false end
end

local function scratch(text)
  local bytes = math.tointeger(text)
  local record = records[bytes % #records + 1]
  if bytes % 2 == 1 then
    -- string.rep needs the string's size twice: for its buffer, and for the result.
    local whole = string.rep(string.rep("y", 64), bytes // 128)
    return whole and bytes
  end
  local parts, part = {}, record and record[2] or string.rep("z", 500)
  for n = 1, bytes // (#part + 100) do
    parts[n] = part .. "."
  end
  return bytes
end

return { scratch = scratch }
