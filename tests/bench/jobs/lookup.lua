local values = {}
for key = 10000000, 10000000 + tonumber(brood.setting("keys")) - 1 do
  values[tostring(key)] = "value-" .. key
end

return {
  ["lua.lookup"] = function(key) return values[key] end,
  ["lua.name"] = function(key) return brood.row("t", key).name end,
  ["lua.echo"] = function(text) return text end,
}
