-- GET /?KEY looks the key up; a POST is echoed.
local values = {}
for key = 10000000, 10000000 + os.getenv("KEYS") - 1 do
  values[tostring(key)] = "value-" .. key
end

return function(request)
  local body = values[request.QUERY_STRING]
  if request.REQUEST_METHOD == "POST" then
    body = request.input:read(tonumber(request.CONTENT_LENGTH))
  end
  return 200, { ["Content-Length"] = tostring(#body) }, coroutine.wrap(function()
    return body
  end)
end
