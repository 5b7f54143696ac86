package main

import (
	"strings"

	"github.com/redis/go-redis/v9"
)

// workflows begins whole runs in one system, each under a new id.
type workflows interface {
	order(id string) orderRun
	conversation(id string) conversationRun
}

// wholeRuns are the shapes of run. A step is one run.
var wholeRuns = map[string]work{"order": wholeRun(runOrder), "conversation": wholeRun(runConversation)}

// wholeRun delivers each step twice before the timing, which shows that the system is safe against a retry.
func wholeRun(run func(c *caller, deliveries int) error) work {
	return work{
		operations: 1,
		prepare:    func(c *caller) error { return run(c, 2) },
		step:       func(c *caller) error { return run(c, 1) },
		check:      func(*caller, int) error { return nil },
	}
}

// workflowsOn gives the workflows of the system that these variables are in, if it has any.
func workflowsOn(system variables, style string) workflows {
	switch system := system.(type) {
	case clientVariables:
		return clientWorkflows{system.client, style == "one-by-one"}
	case daprVariables:
		system.persists = true
		return daprWorkflows{system, style == "apart"}
	}
	return nil
}

// connectWorkflows is for a `via` such as "dapr" or, with a style of writing the run, "dapr/apart".
func connectWorkflows(via, address string) (workflows, error) {
	via, style, _ := strings.Cut(via, "/")
	if via == "redis" {
		return redisWorkflows{redis.NewClient(&redis.Options{Addr: address, PoolSize: 64})}, nil
	}
	open, err := connect(via, address)
	if err != nil {
		return nil, err
	}
	return workflowsOn(open(""), style), nil
}
