-- A dataset that is mostly short strings, which Lua interns, and a job that reads it and makes
-- strings that no job has made before.
local kib = tonumber(brood.setting("mib")) * 1024
local records = {}
while collectgarbage("count") < kib do
  local n = #records + 1
  records[n] = { "name-" .. n, "street-" .. n, "mail-" .. n .. "@example.org", "phone-" .. n }
end

local calls = 0

local function describe(key)
  calls = calls + 1
  local words = {}
  for i, field in ipairs(records[tonumber(key) % #records + 1]) do
    words[i] = field:sub(1, 12):upper() .. "/" .. calls .. "/" .. key
  end
  return table.concat(words, " ")
end

return { describe = describe }
