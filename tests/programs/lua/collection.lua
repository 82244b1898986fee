-- Weak tables and finalizers, as far as a full collection makes them certain.
local function size(t) local n = 0 for _ in pairs(t) do n = n + 1 end return n end
local function collect() collectgarbage() collectgarbage() end

local values, keys = setmetatable({}, { __mode = "v" }), setmetatable({}, { __mode = "k" })
local kept = {}
local function remember(i)
  local object = { i }
  values[i], values["k" .. i], keys[object] = object, object, { object }
  if i % 10 == 0 then kept[#kept + 1] = object end
end
for i = 1, 40 do remember(i) end
values.text, values.number, keys.text = ("x"):rep(50), 1.5, {}
collect()
print(size(values), size(keys), values[10][1], values[11], values.k20[1], #values.text)

-- A chain of ephemerons lives as long as its first key.
local function chain(length)
  local key = kept[1]
  for _ = 1, length do keys[key] = {} key = keys[key] end
end
chain(20)
collect()
print(size(keys))
-- Emptied rather than dropped, since a stale word on the stack may keep the table itself.
for i = #kept, 1, -1 do kept[i] = nil end
collect()
print(size(keys), size(values))

-- A table that nothing reads is still finalized.
local finalized = 0
local counted = { __gc = function(object) finalized = finalized + object.weight end }
local function litter(i) return setmetatable({ weight = i }, i > 30 and counted or nil).weight end
for i = 1, 60 do litter(i) end
collect()
print(finalized)

local order, revived = {}, nil
local function doomed()
  local group = {}
  for i = 1, 5 do
    group[i] = setmetatable({ i }, { __gc = function(it) order[#order + 1], revived = it[1], it end })
  end
  kept = group
end
doomed()
kept = nil
collect()
print(table.concat(order, " "), revived[1])

-- A field that was read often can still vanish.
local cache = {}
local function store() cache.entry = { 1 } end
local function has() return cache.entry ~= nil end
store()
for _ = 1, 40 do has() end
setmetatable(cache, { __mode = "v" })
collect()
print(has())
