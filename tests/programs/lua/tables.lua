-- Array parts that change type, grow, shrink and get holes under hot accesses.
local function fill(t, from, to, value) for i = from, to do t[i] = value or i end return t end
local function sum(t, n)
  local total = 0
  for i = 1, n do total = total + (t[i] or 1000) end
  return total
end
local function size(t) local n = 0 for _ in pairs(t) do n = n + 1 end return n end

local t = fill({}, 1, 40)
for _, edit in ipairs {
  function() end,
  function() t[7] = 0.5 end,
  function() t[8] = "9" end,
  function() t[9] = false end,
  function() t[20] = nil end,
  function() t[20.0], t[0], t[-1], t[1.5] = 1, 2, 3, 4 end,
  function() for i = 40, 11, -1 do t[i] = nil end end,
  function() for i = 40, 11, -1 do t[i] = -i end end,
  function() t = fill({}, 1, 40, 0.25) end,
  function() t[3] = math.mininteger end,
} do
  edit()
  print(sum(t, 42), size(t), math.type(t[1]), math.type(t[3]))
end

local stack = {}
for i = 1, 90 do
  if i % 30 < 20 then stack[#stack + 1] = i < 70 and i or i + 0.5 else stack[#stack] = nil end
end
print(#stack, table.concat(stack, " "))
for i = 1, 30 do table.insert(stack, i % 3 + 1, table.remove(stack)) end
table.sort(stack, function(a, b) return a > b end)
print(table.unpack(table.move(stack, 1, 5, 3), 1, 8))

-- Fields may be changed and removed during a traversal.
local mixed = fill({}, 1, 30)
for i = 1, 30 do mixed["k" .. i], mixed[i + 0.5], mixed[{}] = i, i, i end
local visits = 0
for key, value in pairs(mixed) do
  visits = visits + 1
  mixed[key] = value % 3 == 0 and value / 2 or nil
end
print(visits, size(mixed))
for key in next, mixed do mixed[key] = nil end
print(next(mixed), #mixed)

local queue, head = {}, 1
for tail = 1, 120 do
  queue[tail] = tail
  if tail % 4 ~= 0 then queue[head], head = nil, head + 1 end
end
print(head, size(queue), queue[head], queue[head - 1])

local function aliased(a, b, key) a[1], a.x = 1, 1 b[key] = 2.5 return a[1] + a.x end
for _ = 1, 30 do aliased({}, {}, 1) end
print(aliased(t, t, 1), aliased(t, t, "x"), aliased(t, t, 1.0), aliased(t, t, 2 ^ 53), t[1 << 53])
print((select(2, pcall(aliased, t, t, 0 / 0)):match(":%d+: (.*)")))
print((select(2, pcall(aliased, t, t, nil)):match(":%d+: (.*)")))
