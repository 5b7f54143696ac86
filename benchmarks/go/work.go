package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	runvars "runvars.example/client"
)

const (
	// bulkSize is the number of variables in a bulk call.
	bulkSize = 100
	// markedSize is the size from which each write of a payload gets a first element of its own.
	markedSize = 10_000
	// shared names the variable that all callers change.
	shared = "shared"
)

// caller makes one call after another.
type caller struct {
	variables
	// workflows takes the place of variables when the work is whole runs.
	workflows workflows
	ctx       context.Context
	index     int
	// names are the variables that no other caller touches.
	names []string
	// payloads, if there are any, are the JSON arrays to write in turn.
	payloads []string
	// stored is what a reader's variables hold.
	stored []string
	// running are the runs that it has begun and not completed.
	running []*runvars.Execution
	// done counts the calls that succeeded.
	done int
}

// work is what callers do. prepare and check run for each caller, outside the timing.
type work struct {
	operations int // In one step.
	prepare    func(*caller) error
	step       func(*caller) error
	check      func(c *caller, total int) error
}

// value is a payload, or else about 100 bytes of JSON. Apart from small payloads, it differs for each caller and call.
func (c *caller) value(call int) string {
	if len(c.payloads) > 0 {
		payload := c.payloads[call%len(c.payloads)]
		if len(payload) < markedSize {
			return payload
		}
		return `["` + strconv.Itoa(c.index) + "-" + strconv.Itoa(call) + `",` + payload[1:]
	}
	return `{"caller":` + strconv.Itoa(c.index) + `,"call":` + strconv.Itoa(call) +
		`,"email":"someone@example.com","tags":["new","priority"],"total":1249.5}`
}

func (c *caller) expect(name, want string) error {
	got, err := c.get(c.ctx, name)
	if err == nil && got != want && !c.isRespelled(got, want) {
		err = fmt.Errorf("%s is %.200s, not %.200s", name, got, want)
	}
	return err
}

func (c *caller) setAll(value string) error {
	return c.variables.(bulkVariables).setMany(c.ctx, c.names, value)
}

func (c *caller) expectAll(want string) error {
	values, err := c.variables.(bulkVariables).getMany(c.ctx, c.names)
	for i := 0; err == nil && i < len(c.names); i++ {
		if i >= len(values) || values[i] != want {
			err = fmt.Errorf("%s is not %s", c.names[i], want)
		}
	}
	return err
}

// sharing is work on one variable, whose final value each caller checks for its own part.
func sharing(start string, step func(*caller) error, check func(c *caller, final string, total int) bool) work {
	return work{1, func(c *caller) error { return c.set(c.ctx, shared, start) }, step, func(c *caller, total int) error {
		final, err := c.get(c.ctx, shared)
		if err == nil && !check(c, final, total) {
			err = fmt.Errorf("after %d calls, %d of them by caller %d, the value is %.200s", total, c.done, c.index, final)
		}
		return err
	}}
}

var works = map[string]work{
	"set": {
		operations: 1,
		prepare:    func(c *caller) error { return c.set(c.ctx, c.names[0], c.value(0)) },
		step:       func(c *caller) error { return c.set(c.ctx, c.names[0], c.value(c.done+1)) },
		check:      func(c *caller, _ int) error { return c.expect(c.names[0], c.value(c.done)) },
	},
	"read": {
		operations: 1,
		prepare: func(c *caller) error {
			for i, name := range c.names {
				c.stored = append(c.stored, c.value(i))
				if err := c.set(c.ctx, name, c.stored[i]); err != nil {
					return err
				}
				if err := c.learnSpelling(name, &c.stored[i]); err != nil {
					return err
				}
			}
			return nil
		},
		step: func(c *caller) error {
			next := c.done % len(c.names)
			return c.expect(c.names[next], c.stored[next])
		},
		check: func(*caller, int) error { return nil },
	},
	"bulk set": {
		operations: bulkSize,
		prepare:    func(c *caller) error { return c.setAll(c.value(0)) },
		step:       func(c *caller) error { return c.setAll(c.value(c.done + 1)) },
		check:      func(c *caller, _ int) error { return c.expectAll(c.value(c.done)) },
	},
	"bulk read": {
		operations: bulkSize,
		prepare:    func(c *caller) error { return c.setAll(c.value(0)) },
		step:       func(c *caller) error { return c.expectAll(c.value(0)) },
		check:      func(*caller, int) error { return nil },
	},
	"start and complete": {1, startSome, startAndComplete, func(*caller, int) error { return nil }},
	"rewrite":            rewriting(unchanged),
	"decode and rewrite": rewriting(recoded),
	"increment": sharing("0",
		func(c *caller) error { return c.increment(c.ctx, shared) },
		func(_ *caller, final string, total int) bool { return final == strconv.Itoa(total) },
	),
	"append": sharing("[]",
		func(c *caller) error { return c.append(c.ctx, shared, strconv.Itoa(c.index)) },
		func(c *caller, final string, _ int) bool {
			own := 0
			for element := range strings.SplitSeq(strings.Trim(final, "[]"), ",") {
				if element == strconv.Itoa(c.index) {
					own++
				}
			}
			return own == c.done
		},
	),
	"merge": sharing("{}",
		func(c *caller) error { return c.merge(c.ctx, shared, `{"`+c.names[0]+`":`+strconv.Itoa(c.done+1)+`}`) },
		func(c *caller, final string, _ int) bool {
			var counts map[string]int
			return json.Unmarshal([]byte(final), &counts) == nil && counts[c.names[0]] == c.done
		},
	),
}
