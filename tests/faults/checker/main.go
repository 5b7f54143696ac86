// Command checker tells whether recorded histories are linearizable.
//
// Each line of its input is one execution's history as JSON. For each it prints Ok, Illegal or Unknown (out of time).
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"math"
	"os"
	"strconv"
	"time"

	"github.com/anishathalye/porcupine"
)

// state is an execution with a counter, a list of ids, a register and an object with three keys.
type state struct {
	Revision        int
	Counter         int
	List            string
	Length          int
	Register        int
	RegisterChanged int
	Object          [3]int
}

// call is one recorded call. One whose outcome is unknown may take effect at any later time, or in effect never.
type call struct {
	Kind       string
	ID         int
	IfRevision int
	Start, End int64
	Outcome    string // ok, mismatch or unknown
	Revision   int
	Figure     int // a total or a length
	Saw        state
}

func step(before, input, _ any) (bool, any) {
	s, c := before.(state), input.(call)
	if c.Kind == "read" {
		return c.Saw == s, s
	}
	if c.Kind == "compare_and_set" && c.IfRevision != s.RegisterChanged {
		return c.Outcome != "ok", s
	}
	s.Revision++
	figure := 0
	switch c.Kind {
	case "increment", "read_and_write", "count", "count_in_a_child":
		s.Counter++
		figure = s.Counter
	case "apply":
		s.Counter++
		fallthrough
	case "append":
		s.List += strconv.Itoa(c.ID) + ","
		s.Length++
		figure = s.Length
	case "set", "compare_and_set":
		s.Register, s.RegisterChanged = c.ID, s.Revision
	case "delete":
		s.Register, s.RegisterChanged = 0, 0
	case "merge":
		s.Object[c.ID%3] = c.ID
	default:
		log.Fatalf("unknown kind of call %q", c.Kind)
	}
	return c.Outcome == "unknown" || (c.Outcome == "ok" && c.Revision == s.Revision && c.Figure == figure), s
}

func main() {
	model := porcupine.Model{Init: func() any { return state{} }, Step: step}
	input := json.NewDecoder(os.Stdin)
	for {
		var calls []call
		if err := input.Decode(&calls); errors.Is(err, io.EOF) {
			return
		} else if err != nil {
			log.Fatal(err)
		}
		history := make([]porcupine.Operation, len(calls))
		for i, c := range calls {
			if c.Outcome == "unknown" {
				c.End = math.MaxInt64
			}
			history[i] = porcupine.Operation{Input: c, Call: c.Start, Return: c.End}
		}
		fmt.Println(porcupine.CheckOperationsTimeout(model, history, time.Minute))
	}
}
