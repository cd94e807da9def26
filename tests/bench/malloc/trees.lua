-- lua trees.lua DEPTH: keeps one binary tree, while it builds and walks many that it drops.
local function grow(depth)
  if depth == 0 then return {} end
  return { grow(depth - 1), grow(depth - 1) }
end

local function nodes(tree)
  return tree[1] and 1 + nodes(tree[1]) + nodes(tree[2]) or 1
end

local most = tonumber(arg[1])
local kept, total = grow(most), 0
for depth = 4, most, 4 do
  for _ = 1, 1 << (most - depth + 3) do
    total = total + nodes(grow(depth))
  end
end
print(total + nodes(kept))
