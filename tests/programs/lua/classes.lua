-- Methods and class chains that are edited while their callers are hot.
local function class(parent)
  local new = setmetatable({}, parent)
  new.__index = new
  return new
end
local Base = class()
local Middle = class(Base)
local Leaf = class(Middle)
local Other = class()
function Base:value() return self.x end
function Other:value() return 1000 end

local object = setmetatable({ x = 1 }, Leaf)
local edits = {
  function() function Base:value() return self.x * 2 end end,
  function() function Middle:value() return Base.value(self) + 1 end end,
  function() object.value = function() return -1 end end,
  function() object.value = nil end,
  function() Middle.value = nil end,
  function() object.x = 1.5 end,
  function() object.x, Base.x = nil, 7 end,
  function() setmetatable(Middle, Other) end,
  function() Other.__index = Base end,
  function() Leaf.__index = function() return rawlen end end,
  function() setmetatable(object, Base) end,
  function() rawset(Base, "value", setmetatable({}, { __call = function() return 3 end })) end,
}
local total = 0
for i = 1, 25 * (#edits + 1) do
  total = total + object:value()
  if i % 25 == 0 then
    print(i, total)
    total = 0
    if edits[i // 25] then edits[i // 25]() end
  end
end

-- One site sees ever more shapes.
local function area(shape) return shape.w * shape.h end
for i = 1, 60 do
  local shape = i < 30 and { w = i, h = 2 } or { ["pad" .. i % 12] = true, h = 0.5, w = i }
  total = total + area(shape)
end
print(total)

-- Temporaries that need no allocation until one is kept.
local Vector, kept = class(), nil
local function vector(x, y) return setmetatable({ x = x, y = y }, Vector) end
function Vector.__add(p, q) return vector(p.x + q.x, p.y + q.y) end
local position = vector(0, 0)
for i = 1, 60 do
  local step = vector(i, i < 50 and 1 or 0.25)
  local alias = step
  step.self = step
  if i == 55 then kept = alias end
  alias.x = alias.x + 1
  position = position + step.self
end
print(position.x, position.y, kept.x, kept.self == kept, getmetatable(kept) == Vector)
