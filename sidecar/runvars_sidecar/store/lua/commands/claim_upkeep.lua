-- ClaimUpkeep: drops what the catalog has kept for long enough, and hands one sidecar the upkeep that is due.

local archive = require('archive')
local catalog = require('catalog')
local live_index = require('live_index')
local run = require('run')

local CLAIMED_FOR, SCAN_CLAIMED_FOR = 30 * 1000, 10 * 60 * 1000

return function(_, command)
  local meta, due_again = catalog.meta, run.now + CLAIMED_FOR
  if run.read_only or not catalog.exists then
    return { OUTCOME.DUE_UPKEEP, {}, 0, false, command.sweep_every ~= nil, false, meta.is_scanned or false }
  end
  local dropped = archive.drop_old() + catalog.drop_old('feed')
  local tags = live_index.claim_due(command.most, due_again)
  local sweeps = command.sweep_every ~= nil and meta.sweep_at <= run.now
  local scans, more = command.may_scan and meta.scan_at <= run.now, dropped > 0 or #tags == command.most
  if sweeps then meta.sweep_at = run.now + command.sweep_every end
  if scans then meta.scan_at = run.now + SCAN_CLAIMED_FOR end
  if dropped > 0 or #tags > 0 or sweeps or scans then catalog.save() end
  return { OUTCOME.DUE_UPKEEP, tags, due_again, more, sweeps, scans, meta.is_scanned or false }
end
