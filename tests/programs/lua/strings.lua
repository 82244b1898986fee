-- String functions and concatenation, hot on plain input and then given the rest.
local function show(ok, ...) if ok then print(...) else print((...):match(":%d+: (.*)")) end end
local function try(f, calm, cases)
  for _ = 1, 25 do f(table.unpack(calm)) end
  for _, case in ipairs(cases) do show(pcall(f, table.unpack(case))) end
end

try(function(s, i, j) return string.sub(s, i, j), string.byte(s, i, j) end, { "hello", 2, 2 }, {
  { "hello", -2, -1 }, { "hello", 0, 0 }, { "hello", 9, 9 }, { "", 1, 1 }, { "hello", 2.0, "3" },
  { 12345, 2, 3 }, { "hi", math.mininteger, math.maxinteger }, { "hi", 1.5, 2 }, { {}, 1, 1 },
})
try(function(a, b) return a .. "-" .. b, #(a .. b), a .. b == "12" end, { "a", "b" }, {
  { 1, 2 }, { 1.0, -0.0 }, { "", "" }, { 1e100, math.mininteger }, { "a", false },
})
try(function(a, b) return a < b, a <= b, a == b end, { "a", "b" }, {
  { "a\0b", "a\0c" }, { "", "" }, { "ab", "a" }, { ("x"):rep(60), ("xx"):rep(30) }, { "1", 1 },
})
try(function(s, pattern) return s:find(pattern) end, { "hello", "l+" }, {
  { "hello", "" }, { "f(a(b))", "%b()" }, { "key = 1", "^(%w+)%s*=%s*()" }, { "abab", "(ab)%1" },
  { "THE end", "%f[%l]%a-$" }, { "abc", "x" }, { "abc", "[a" }, { "abc", "(a" },
})
try(function(with) return ("one two"):gsub("(%a)(%a*)", with) end, { "%2%1" }, {
  { "%0%%" }, { { o = 1.5, t = false } }, { string.upper }, { function() end }, { "%3" },
})
try(function(format, value) return string.format(format, value) end, { "%d", 1 }, {
  { "%d", 3.0 }, { "%5s|", true }, { "%-8.3f|", 2 }, { "%q", "a\n\0" }, { "%x", -1 },
  { "%g", 1e20 }, { "%a", 0.5 }, { "%q", math.mininteger }, { "%d", 0.5 },
})
try(function(text) return tonumber(text) end, { "12" }, {
  { " 0x10 " }, { "1e2" }, { "9223372036854775808" }, { "1 2" }, { "" }, { 2.5 }, { "0x.8p1" },
})
try(function(code) return #string.char(code, 65) end, { 65 }, { { 255 }, { 256 }, { "66" } })

-- Strings made in different ways are the same key.
local text, snapshots, counts = "", {}, { k1 = 0 }
for i = 1, 60 do
  text = text .. (i < 50 and "ab" or i)
  snapshots[i], counts[text] = text, i
  counts["k" .. i % 3] = (counts[("k%d"):format(i % 3)] or 0) + 1
end
print(#text, snapshots[3] .. "!", snapshots[4], counts[("ab"):rep(40)], counts.k1, text:sub(-6))
print(string.unpack("<i2s1d", string.pack("<i2s1d", -2, "packed", 0.5)))
print(utf8.len("añb€"), utf8.char(8364), utf8.codepoint("€"), utf8.offset("añb", 3))

-- Equality looks at the first eight bytes on their own.
local near = { "", "\0", "abcdefg", "abcdefg\0", "abcdefgh", "abcdefghi", "abcdefghj", "abcdefgi" }
local equal = 0
for _, a in ipairs(near) do
  for _, b in ipairs(near) do equal = equal + (a == b:rep(1) and 1 or 0) end
end
print(equal, table.concat({ 1, "a", -2 }, ", "), table.concat({}, "-"), table.concat({ "", 1.5 }, "-"))
