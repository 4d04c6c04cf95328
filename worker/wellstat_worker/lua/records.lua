-- The files of this folder are joined into one script, so every change to a job is atomic.
--
--   job:ID           hash: the record, with its input and result
--   parts:NAME       hash: the rest of an input that is too large for one call
--   index:...        sorted sets by creation time: an owner's jobs with one status, kind or label
--   keys:OWNER       hash: idempotency key to job
--   queued:LANE      sorted set by creation time: the jobs that wait
--   open:LANE:OWNER  sorted set by creation time: an owner's jobs that wait or run
--   owners:LANE      set: those who have such jobs
--   tasks:LANE       lists: Celery's queues
--   leases, ended, webhooks, workers   sorted sets by deadline, end, next try and last sign of life
--   counts           hash: numbers for the metrics
--   erased           present while Redis's file may hold erased data

local FORMAT, READABLE = '2', {['1'] = true, ['2'] = true}
local SECOND, BATCH = 1e6, 200
local SPARE_PROCESSES = {quick = 0, long = 1}  -- by lane: those kept for another owner
local RETRY_PRIORITY, USUAL_PRIORITY = 0, 3  -- a job that was held up once goes first
local SUMMARY = {'format', 'kind', 'status', 'progress', 'attempts', 'created_at', 'started_at',
  'finished_at', 'metadata', 'error', 'callback_status', 'callback_attempts', 'name', 'verdict',
  'rate', 'control_failed'}

local operations = {}
local clock = redis.call('TIME')  -- one clock for all machines
local now = clock[1] * SECOND + clock[2]

local function call(command, key, ...) return redis.call(command, 'wellstat:' .. key, ...) end
local function get(id, ...) return unpack(call('HMGET', 'job:' .. id, ...)) end
local function set(id, ...) call('HSET', 'job:' .. id, ...) end
local function count(name, step) return call('HINCRBY', 'counts', name, step) end
local function index(owner, label) return 'index:' .. redis.sha1hex(owner .. '\n' .. label) end
local function open(lane, owner) return 'open:' .. lane .. ':' .. owner end
local function summary(id) return {id, get(id, unpack(SUMMARY))} end
local function input(id) return {get(id, 'input', 'parts', 'part_count')} end
local function has_parts(name, number) return call('HLEN', 'parts:' .. name) == tonumber(number) end

local function labels(id)
  local kind, status, metadata = get(id, 'kind', 'status', 'labels')
  return {'all', 'kind=' .. kind, 'status=' .. status, unpack(cjson.decode(metadata))}
end

local function adopt_input(id, first_part, name, number)
  set(id, 'input', first_part, 'parts', name, 'part_count', number)
  call('PERSIST', 'parts:' .. name)
end

local function drop_input(id)
  call('UNLINK', 'parts:' .. (get(id, 'parts') or ''))
  call('HDEL', 'job:' .. id, 'input', 'parts', 'part_count', 'transient')
  call('SET', 'erased', 1)
end

local function task_list(lane, priority)  -- as Celery names it
  return 'tasks:' .. lane .. (priority > 0 and '\6\22' .. priority or '')
end

-- Celery's `send_task`, in version 2 of its message protocol. Sent from here, the task reaches the
-- disk in one write with its job.
local function send_task(id, kind, lane, priority)
  call('LPUSH', task_list(lane, priority), cjson.encode({
    headers = {lang = 'py', task = 'wellstat.' .. kind, id = id},
    properties = {correlation_id = id, delivery_tag = id, priority = priority,
      delivery_info = {exchange = '', routing_key = 'wellstat:tasks:' .. lane}},
    body = '[[], {}, {}]', ['content-type'] = 'application/json', ['content-encoding'] = 'utf-8',
  }))
end

-- Owners take turns: each has at most as many jobs in Celery's hands as the lane has processes.
-- Its next job is published when one of those ends, and so queues behind other owners' jobs.
local function publish_next(lane, owner, is_lost)
  local processes = math.max(1, call('ZCARD', 'workers:' .. lane))
  local share = math.max(1, processes - SPARE_PROCESSES[lane])
  for place, id in ipairs(call('ZRANGE', open(lane, owner), 0, processes - 1)) do
    local format, kind, status, published, attempts, sole_owner =
      get(id, 'format', 'kind', 'status', 'published_at', 'attempts', 'sole_owner')
    if place > share and not sole_owner then break end
    if status == 'queued' then
      if READABLE[format] and (not published or is_lost and is_lost(id, published)) then
        set(id, 'published_at', now)
        local is_retry = published or attempts ~= '0'
        send_task(id, kind, lane, is_retry and RETRY_PRIORITY or USUAL_PRIORITY)
      end
    elseif status ~= 'running' then
      call('ZREM', open(lane, owner), id)
    end
  end
end

local function enqueue(id)
  local owner, created, lane = get(id, 'owner', 'created_at', 'lane')
  call('ZADD', 'queued:' .. lane, created, id)
  call('ZADD', open(lane, owner), created, id)
  call('SADD', 'owners:' .. lane, owner)
  return lane, owner
end

local function leave_status(id)
  local owner, status, lane = get(id, 'owner', 'status', 'lane')
  call('ZREM', index(owner, 'status=' .. status), id)
  call('ZREM', 'queued:' .. lane, id)
  call('ZREM', 'leases', id)
  call('HDEL', 'job:' .. id, 'lease', 'published_at')
  count('jobs ' .. status, -1)
end

local function enter_status(id, status)
  local owner, created = get(id, 'owner', 'created_at')
  set(id, 'status', status)
  call('ZADD', index(owner, 'status=' .. status), created, id)
  count('jobs ' .. status, 1)
  if status == 'queued' then
    set(id, 'progress', 0)
    publish_next(enqueue(id))
  end
end

-- Comes before any other change, since Redis undoes nothing if its user may not publish.
local function announce_end(id)
  local owner, lane = get(id, 'owner', 'lane')
  call('PUBLISH', 'ended', id)
  if call('ZREM', open(lane, owner), id) == 1 then publish_next(lane, owner) end
end

local function finish(id, status, ...)
  local kind, started, callback = get(id, 'kind', 'started_at', 'callback_url')
  announce_end(id)
  leave_status(id)
  enter_status(id, status)
  set(id, 'finished_at', now, ...)
  if status ~= 'succeeded' and get(id, 'transient') == '1' then drop_input(id) end
  -- A job that owes a webhook is kept from retention until the webhook is settled.
  call('ZADD', callback and 'webhooks' or 'ended', now, id)
  count('ended ' .. kind .. ' ' .. status, 1)
  count('microseconds ' .. kind, now - (started or now))
end

local function erase(id)
  local owner, key = get(id, 'owner', 'idempotency_key')
  announce_end(id)
  leave_status(id)
  for _, label in ipairs(labels(id)) do call('ZREM', index(owner, label), id) end
  if key then call('HDEL', 'keys:' .. owner, key) end
  call('ZREM', 'ended', id)
  call('ZREM', 'webhooks', id)
  drop_input(id)
  call('DEL', 'job:' .. id)
end
