#!lua name=bench
-- The same lookups as jobs/lookup.lua. No library is at hand while this loads, so a call of "fill"
-- makes the table.
local values

redis.register_function("fill", function(_, arguments)
  values = {}
  for key = 10000000, 10000000 + arguments[1] - 1 do
    values[tostring(key)] = "value-" .. key
  end
  return "OK"
end)

redis.register_function("lookup", function(_, arguments)
  return values[arguments[1]]
end)

redis.register_function("name", function(keys)
  return redis.call("HGET", keys[1], "name")
end)
