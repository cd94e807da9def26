-- What-if questions about a road network. A job changes the graph as it likes and undoes nothing:
-- under max_jobs = 1, the next job starts from the original.

local places, roads = {}, {}

local function add_road(from, to, minutes)
  local road = { minutes = minutes }
  places[from] = places[from] or {}
  places[to] = places[to] or {}
  places[from][road] = to
  places[to][road] = from
  return road
end

for row in brood.rows("roads") do
  roads[row.road] = add_road(row.from, row.to, tonumber(row.minutes))
end

local function check_place(name)
  return places[name] and name or error("unknown place: " .. tostring(name))
end

-- Dijkstra's algorithm: the time to each place that can be reached, and the place before it.
local function explore(start)
  local minutes, previous, frontier = { [start] = 0 }, {}, { [start] = true }
  while next(frontier) do
    local nearest
    for place in pairs(frontier) do
      if not nearest or minutes[place] < minutes[nearest] then nearest = place end
    end
    frontier[nearest] = nil
    for road, place in pairs(places[nearest]) do
      local total = minutes[nearest] + road.minutes
      if total < (minutes[place] or math.huge) then
        minutes[place], previous[place], frontier[place] = total, nearest, true
      end
    end
  end
  return minutes, previous
end

-- route FROM TO: the quickest way, or nil when there is none.
local function route(from, to)
  local minutes, previous = explore(check_place(from))
  if not minutes[check_place(to)] then return nil end
  local path = { to }
  while previous[path[1]] do table.insert(path, 1, previous[path[1]]) end
  return { minutes = minutes[to], path = path }
end

-- route.closing FROM TO ROAD...: the same, were those roads closed.
local function closing(from, to, ...)
  for _, name in ipairs({ ... }) do
    local road = roads[name] or error("unknown road: " .. name)
    road.minutes = math.huge
  end
  return route(from, to)
end

-- route.building FROM TO END END MINUTES: the same, were there one more road.
local function building(from, to, one_end, other_end, minutes)
  minutes = tonumber(minutes)
  if not minutes or minutes < 0 then error("give the new road's minutes, 0 or more") end
  add_road(check_place(one_end), check_place(other_end), minutes)
  return route(from, to)
end

return { route = route, ["route.closing"] = closing, ["route.building"] = building }
