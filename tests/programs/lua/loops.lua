-- Loops whose bounds, steps and iterators change kind once they are hot.
local function count(from, to, step)
  local trips, last = 0, nil
  for i = from, to, step do
    trips, last = trips + 1, i
    i = "assigning the variable changes nothing"
    if trips == 50 then break end
  end
  return trips, last
end
for i = 1, 30 do count(1, i, 1) end
local max, min = math.maxinteger, math.mininteger
for _, case in ipairs {
  { 10, 1, -3 }, { 1, 0, 1 }, { max - 2, max, 1 }, { min + 2, min, -1 }, { min, max, max },
  { max, min, min }, { 1, 3.9, 1 }, { 1, math.huge, 1 }, { 1, -math.huge, 1 }, { 1, 0 / 0, 1 },
  { 1, 2, 0.25 }, { 1.0, 3, 1 }, { max - 1, 1e100, 1 }, { 1, 2, 0 }, { 1, {}, 1 }, { 1, 4, 1 },
} do
  local ok, trips, last = pcall(count, table.unpack(case))
  print(ok and trips or trips:match(":%d+: (.*)"), last)
end

local function walk(...)
  local text = ""
  for key, value in ... do text = text .. key .. "=" .. tostring(value) .. " " end
  return text
end
for i = 1, 30 do walk(ipairs { i, i }) end
print(walk(ipairs { 1, 2.5, false, nil, 5 }), walk(pairs { only = 1 }), walk(next, { 7 }))
print(walk(function(limit, i) if i < limit then return i + 1 end end, 3, 0))
print(walk(("a=1,b=2"):gmatch("(%a)=(%d)")), walk(utf8.codes("aé")))
print(walk(ipairs(setmetatable({}, { __index = function(_, i) return i < 3 and -i or nil end }))))
print(walk(setmetatable({}, { __call = function(_, _, i) return not i and 1 or nil end })))

-- A loop with two entries.
local function tangle(n, value)
  if n % 2 == 0 then goto even end
  ::odd::
  value, n = value + 1, n - 1
  ::even::
  value = value * 2
  if n > 0 then goto odd end
  return value
end
for i = 1, 30 do print(tangle(i % 7, i < 25 and i or i / 2)) end

local total = 0
for i = 1, 12 do
  local j = 0
  repeat
    local done = j >= i
    j = j + 1
    while true do
      if (i + j) % 5 == 0 then goto continue end
      if i == 11 and j == 7 then goto finished end
      total = total + (i == 10 and 0.5 or j)
      break
    end
  until done
  ::continue::
end
::finished::
print(total)
