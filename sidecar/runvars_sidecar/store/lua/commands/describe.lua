-- Describe: tells of an execution or its marker, as an observer.

local admission = require('admission')
local describe = require('description')

return function(execution, command)
  return admission.refusal(execution, command, true) or { OUTCOME.DESCRIBED, describe(execution) }
end
