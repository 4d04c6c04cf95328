-- What workers ask. Only the holder of a job's lease can change it, so a job ends exactly once.

local MAX_ATTEMPTS = 3
local DELIVERY_SECONDS = 1  -- after this, a message that is neither queued nor claimed is lost

local function due(key, time) return call('ZRANGEBYSCORE', key, '-inf', time, 'LIMIT', 0, BATCH) end

local function requeue(id)
  leave_status(id)
  enter_status(id, 'queued')
end

function operations.renew(id, lease, seconds, progress)
  if get(id, 'lease') ~= lease then return false end
  set(id, 'progress', progress)
  call('ZADD', 'leases', now + seconds * SECOND, id)
  return true
end

-- Can be repeated if its answer was lost. A spare message finds its job taken, and does no harm.
function operations.claim(id, lease, seconds)
  local format, status, attempts = get(id, 'format', 'status', 'attempts')
  if status == 'queued' and READABLE[format] then
    leave_status(id)
    enter_status(id, 'running')
    set(id, 'lease', lease, 'started_at', now, 'attempts', attempts + 1)
  end
  return operations.renew(id, lease, seconds, 0) and {get(id, 'kind'), input(id)}
end

function operations.finish(id, lease, status, ...)
  if get(id, 'lease') ~= lease then return false end
  finish(id, status, ...)
  return true
end

operations.put_kept_part = operations.put_part  -- which a full Redis lets pass; see the end

-- The job ends, and another input takes the place of its own.
function operations.finish_keeping(id, lease, first_part, parts, part_count, ...)
  if not (has_parts(parts, part_count) and operations.finish(id, lease, ...)) then return false end
  drop_input(id)
  adopt_input(id, first_part, parts, part_count)
  return true
end

function operations.hand_back(id, lease)
  if get(id, 'lease') ~= lease then return false end
  set(id, 'attempts', get(id, 'attempts') - 1)
  requeue(id)
  return true
end

function operations.check_out(role, worker) call('ZREM', 'workers:' .. role, worker) end

function operations.check_in(role, worker, lease)
  call('ZREMRANGEBYSCORE', 'workers:' .. role, '-inf', now - lease * SECOND)
  call('ZADD', 'workers:' .. role, now, worker)
end

function operations.workers(role, lease)
  return call('ZRANGEBYSCORE', 'workers:' .. role, now - lease * SECOND, '+inf')
end

function operations.forget_workers()
  for lane in pairs(SPARE_PROCESSES) do call('DEL', 'workers:' .. lane) end
end

local function publish_undelivered(lane)
  local function tasks(priority)
    return table.concat(call('LRANGE', task_list(lane, priority), 0, -1))
  end
  local messages
  local function is_lost(id, published)
    if now - published < DELIVERY_SECONDS * SECOND then return false end
    messages = messages or tasks(RETRY_PRIORITY) .. tasks(USUAL_PRIORITY)
    return not messages:find(id, 1, true)
  end
  -- A job of format 1 is in no owner's queue yet, and its message names no job.
  for _, id in ipairs(due('queued:' .. lane, '+inf')) do enqueue(id) end
  call('DEL', 'celery:' .. lane)
  for _, owner in ipairs(call('SMEMBERS', 'owners:' .. lane)) do
    publish_next(lane, owner, is_lost)
    if call('EXISTS', open(lane, owner)) == 0 then call('SREM', 'owners:' .. lane, owner) end
  end
end

-- Returns the jobs whose workers were lost, and whether more jobs are due to be erased.
function operations.sweep(lease, retention, lost_error)
  lease = lease * SECOND
  -- After a gap in the sweeps Redis may have been away, so workers get time to renew.
  if now - (call('GETSET', 'swept', now) or 0) > lease / 2 then
    for _, id in ipairs(call('ZRANGEBYSCORE', 'leases', '-inf', now + lease / 2)) do
      call('ZADD', 'leases', now + lease / 2, id)
    end
  end
  local lost = due('leases', now)
  for _, id in ipairs(lost) do
    count('lost', 1)
    if tonumber((get(id, 'attempts'))) < MAX_ATTEMPTS then requeue(id)
    else finish(id, 'failed', 'error', lost_error) end
  end
  for lane in pairs(SPARE_PROCESSES) do publish_undelivered(lane) end
  local expired = retention == '' and {} or due('ended', now - retention * SECOND)
  for _, id in ipairs(expired) do erase(id) end
  return {lost, #expired == BATCH}
end

-- Whether the caller is to have Redis rewrite its file. Of several workers, one is told so.
function operations.claim_rewrite(pause, in_doubt)
  if in_doubt == '1' then call('SET', 'erased', 1) end
  if now - (call('GET', 'rewritten') or 0) < pause * SECOND then return false end
  return call('DEL', 'erased') == 1 and call('SET', 'rewritten', now)
end

function operations.claim_webhook(seconds)
  local id = call('ZRANGEBYSCORE', 'webhooks', '-inf', now, 'LIMIT', 0, 1)[1]
  if not id then return end
  call('ZADD', 'webhooks', now + seconds * SECOND, id)
  return {summary(id), get(id, 'result', 'callback_url')}
end

function operations.settle_webhook(id, attempts, status, retry_seconds)
  if get(id, 'callback_status') ~= 'pending' then return end
  set(id, 'callback_status', status, 'callback_attempts', attempts)
  if status == 'pending' then return call('ZADD', 'webhooks', now + retry_seconds * SECOND, id) end
  call('ZREM', 'webhooks', id)
  call('ZADD', 'ended', get(id, 'finished_at'), id)
  count('webhooks ' .. status, 1)
end

-- ARGV[1] names the operation. A full Redis stops a script only at its first write, and lets any
-- deletion pass. So new jobs are refused, while accepted ones can still run, end and be erased.
local adds_jobs = {submit = true, put_part = true, restore = true}
if not adds_jobs[ARGV[1]] then call('DEL', 'nothing') end
return operations[ARGV[1]](unpack(ARGV, 2))
