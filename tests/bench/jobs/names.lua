local jobs = {}
for number = 0, tonumber(brood.setting("count")) - 1 do
  jobs["job" .. number] = function() return number end
end
return jobs
