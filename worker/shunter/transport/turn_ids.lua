-- Return an entry id as a member of a conversation's queue: padded with zeros, so that ids sort as text.
local function padded(id)
  local time, sequence = id:match('(%d+)-(%d+)')
  return string.rep('0', 20 - #time) .. time .. '-' .. string.rep('0', 20 - #sequence) .. sequence
end

-- Return the conversation that a stream entry is a turn of, if it has one of at most 256 bytes.
local function conversation_of(entry)
  local fields, conversation = entry[2], ''
  for i = 1, #fields, 2 do
    if fields[i] == 'conversation' then conversation = fields[i + 1] end
  end
  if #conversation > 0 and #conversation <= 256 then return conversation end
end
