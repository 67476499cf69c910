-- SPDX-License-Identifier: GPL-2.0
-- Work for every part of the interpreter: the parser, tables, strings, errors and the collector.
local function fibonacci(n)
  return n < 2 and n or fibonacci(n - 1) + fibonacci(n - 2)
end

math.randomseed(1)
for round = 1, 40 do
  local words, counts = {}, {}
  for i = 1, 300 do
    words[i] = string.format("w%d", math.random(100))
  end
  table.sort(words, function(a, b) return a > b end)
  for word in table.concat(words, " "):gsub("w(%d)", "%1v"):gmatch("%w+") do
    counts[word] = (counts[word] or 0) + 1
  end
  assert(load("local a = 1 " .. ("if a > 0 then a = (a * 3 + 1) % 7 end "):rep(60)))()
  for i = 1, 50 do
    assert(not pcall(error, setmetatable({}, {__index = counts})))
  end
  assert(fibonacci(15) == 610)
end
