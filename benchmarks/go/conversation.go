package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strconv"
)

const (
	turns         = 12
	windowTurns   = 6
	tokensPerTurn = 150
)

// conversationRun is one run of an agent in one system. Its turns come one after another, so nothing is contended.
type conversationRun interface {
	open(ctx context.Context) error
	// takeTurn reads the last messages, and then appends this one and counts its tokens. Doing it twice must count once.
	takeTurn(ctx context.Context, turn int, text string) error
	transcript(ctx context.Context) (transcript, error)
	close(ctx context.Context) error
}

type transcript struct {
	Messages []json.RawMessage `json:"messages"`
	Tokens   int               `json:"tokens"`
}

// runConversation makes one whole run and checks its totals. Each turn is delivered that many times.
func runConversation(c *caller, deliveries int) error {
	run := c.workflows.conversation(rand.Text())
	err := run.open(c.ctx)
	for step := 0; err == nil && step < turns*deliveries; step++ {
		turn := step / deliveries
		err = run.takeTurn(c.ctx, turn, `{"turn":`+strconv.Itoa(turn)+`,"content":`+c.value(turn)+`}`)
	}
	if err != nil {
		return err
	}
	all, err := run.transcript(c.ctx)
	if err == nil && (len(all.Messages) != turns || all.Tokens != turns*tokensPerTurn) {
		err = fmt.Errorf("a conversation ended with %d messages and %d tokens", len(all.Messages), all.Tokens)
	}
	return cmp.Or(err, run.close(c.ctx))
}
