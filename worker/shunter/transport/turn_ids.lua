-- Return an entry id as a member of a conversation's queue: padded with zeros, so that ids sort as text.
local function padded(id)
  local time, sequence = id:match('(%d+)-(%d+)')
  return string.rep('0', 20 - #time) .. time .. '-' .. string.rep('0', 20 - #sequence) .. sequence
end

-- Return the conversation that a stream entry is a turn of, if it has one of at most 256 bytes. It is joined to the
-- catalogue's name as `Keys.scoped_conversation` does.
local function conversation_of(entry)
  local fields, conversation, catalog = entry[2], '', ''
  for i = 1, #fields, 2 do
    if fields[i] == 'conversation' then conversation = fields[i + 1] end
    if fields[i] == 'catalog' then catalog = fields[i + 1] end
  end
  if #conversation == 0 or #conversation > 256 or #catalog > 64 then return end
  if #catalog > 0 or conversation:find('\31', 1, true) then return catalog .. '\31' .. conversation end
  return conversation
end
